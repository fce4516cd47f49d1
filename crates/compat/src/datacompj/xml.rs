//! A small tree of XML. No DTD is read, so no entity is fetched or expanded.
//!
//! A stray `<` or `&` turns part of a password into markup, so syntax errors give a line and quote nothing.

use encoding_rs::UTF_8;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use rowproof_model::{Error, Result};

use super::FileEncoding;

const DEEPEST: usize = 8;

/// No `Debug`: it may hold a password.
#[derive(Default)]
pub struct Element {
    pub(super) name: String,
    pub(super) attributes: Vec<(String, String)>,
    children: Vec<Element>,
    text: String,
    /// The part of `text` that stood in CDATA sections.
    cdata: String,
    line: usize,
}

/// Whether a file starts with markup, as no TOML file can.
pub fn is_xml(bytes: &[u8]) -> bool {
    UTF_8.decode(bytes).0.trim_start().starts_with('<')
}

impl Element {
    pub fn parse(bytes: &[u8]) -> Result<Element> {
        let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
        if text.trim().is_empty() {
            return Err(Error::new("it is empty").with_help("check the path"));
        }
        let mut reader = Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut line, mut counted) = (vec![Element::default()], 1, 0);
        loop {
            let position = reader.buffer_position() as usize;
            line += text.bytes().take(position).skip(counted).filter(|&byte| byte == b'\n').count();
            counted = position;
            match reader.read_event() {
                Ok(Event::Eof) => break,
                event => event
                    .ok()
                    .and_then(|event| take(event, &mut open, line))
                    .ok_or_else(|| malformed(line))?,
            }
        }
        match open.as_mut_slice() {
            [document] if document.children.len() == 1 => Ok(document.children.remove(0)),
            _ => Err(malformed(line)),
        }
    }

    pub(super) fn error(&self, what: impl std::fmt::Display, help: impl Into<String>) -> Error {
        Error::new(format!("line {}: <{}> {what}", self.line, self.name)).with_help(help)
    }

    /// An ignored slip, such as `<Wher>`, would widen what a SYNC writes.
    pub(super) fn allow_only(&self, names: &[&str]) -> Result<()> {
        let help = format!("<{}> holds: {}", self.name, names.join(", "));
        match self.children.iter().find(|child| !names.iter().any(|name| child.is(name))) {
            Some(stray) => Err(stray.error("does not belong here", help)),
            None if !self.text.trim().is_empty() => Err(self.error("holds text of its own", help)),
            None if self.is("Sync") => Ok(()),
            None => self.children.iter().try_for_each(Element::refuse_attributes),
        }
    }

    /// Those of XML itself, such as `xmlns` and `xml:space`, say nothing to dataCompJ.
    fn refuse_attributes(&self) -> Result<()> {
        match self.attributes.iter().all(|(name, _)| name.starts_with("xml")) {
            true => Ok(()),
            false => Err(self.error("takes no attribute", "write each setting as an element of its own")),
        }
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &Element> {
        self.children.iter().filter(move |child| child.is(name))
    }

    pub(super) fn get(&self, name: &'static str) -> Result<Option<&Element>> {
        match self.all(name).nth(1) {
            Some(second) => Err(second.error("is given twice", "keep one")),
            None => Ok(self.all(name).next()),
        }
    }

    pub(super) fn require(&self, name: &'static str) -> Result<&Element> {
        self.get(name)?.ok_or_else(|| self.error(format_args!("has no <{name}>"), "add one"))
    }

    /// The text without its padding.
    pub(super) fn text(&self) -> Result<&str> {
        let markup = || self.error("holds markup", "write < as &lt;, or put the value in <![CDATA[ ]]>");
        self.children.is_empty().then(|| self.text.trim()).ok_or_else(markup)
    }

    /// As `text`, but spaces inside CDATA are kept.
    pub(super) fn exact_text(&self) -> Result<&str> {
        self.text().map(|text| if text == self.cdata.trim() { &self.cdata } else { text })
    }

    /// What `read` makes of a child's text. An empty child counts as absent.
    pub(super) fn value<T>(&self, name: &'static str, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        self.get(name)?.map_or(Ok(None), |child| child.read(read))
    }

    pub(super) fn required_value<T>(
        &self,
        name: &'static str,
        read: impl Fn(&str) -> Result<T>,
    ) -> Result<T> {
        let child = self.require(name)?;
        child.read(read)?.ok_or_else(|| child.error("is empty", "fill it in"))
    }

    pub(super) fn read<T>(&self, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let value = Some(self.text()?).filter(|text| !text.is_empty()).map(read).transpose();
        value.map_err(|error| error.context(format_args!("line {}: <{}>", self.line, self.name)))
    }
}

/// `None` if the event makes the document malformed.
fn take(event: Event<'_>, open: &mut Vec<Element>, line: usize) -> Option<()> {
    match event {
        Event::Start(_) if open.len() > DEEPEST => return None,
        Event::Start(tag) => open.push(element(&tag, line)?),
        Event::End(_) => {
            let closed = open.pop()?;
            open.last_mut()?.children.push(closed);
        }
        Event::Text(text) => open.last_mut()?.text += &text.decode().ok()?,
        Event::CData(data) => {
            let (parent, data) = (open.last_mut()?, data.decode().ok()?);
            parent.text += &data;
            parent.cdata += &data;
        }
        Event::GeneralRef(name) => {
            open.last_mut()?.text += &unescape(&format!("&{};", name.decode().ok()?)).ok()?
        }
        _ => {}
    }
    Some(())
}

fn element(tag: &BytesStart<'_>, line: usize) -> Option<Element> {
    let word = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let attributes = tag.attributes().map(|attribute| {
        let attribute = attribute.ok()?;
        Some((word(attribute.key.as_ref()), attribute.unescape_value().ok()?.trim().to_owned()))
    });
    let attributes = attributes.collect::<Option<_>>()?;
    Some(Element { name: word(tag.name().as_ref()), attributes, line, ..Element::default() })
}

fn malformed(line: usize) -> Error {
    Error::new(format!("line {line}: the XML is malformed, or uses an entity of its own")).with_help(
        "close every element, and write & as &amp; and < as &lt;; entities that a DTD defines are not expanded",
    )
}

/// By the byte order mark, else by the declaration, else as UTF-8.
fn decode(bytes: &[u8]) -> Result<String> {
    let label = match Reader::from_reader(bytes).read_event() {
        Ok(Event::Decl(declaration)) => declaration.encoding().and_then(Result::ok).map(Vec::from),
        _ => None,
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let named = label.and_then(|label| FileEncoding::named(str::from_utf8(&label).ok()?).ok());
    rowproof_formats::input::text_in(named.map_or(UTF_8, FileEncoding::superset), bytes).map_err(|error| {
        error.with_help("save it as UTF-8, or name its encoding in <?xml ... encoding=\"NAME\"?>")
    })
}
