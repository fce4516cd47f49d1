//! Finding the secrets among any driver's options, by their names, and keeping them out of messages.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rowproof_model::{Error, Result};

const HIDDEN: &str = "[secret]";

/// Any header may carry a token.
const SECRET_WORDS: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "token",
    "credential",
    "key",
    "header",
    "cookie",
    "signature",
    "authorization",
];
/// These are also parts of harmless words, so each counts only as a name's last word.
const SECRET_LAST_WORDS: &[&str] = &["sig", "sas", "pat", "jwt", "bearer"];
/// Names that say where a secret is or how it is used, and headers that choose a database.
const HARMLESS_ENDINGS: &[&str] = &[
    "file",
    "path",
    "type",
    "uri",
    "url",
    "endpoint",
    "option",
    "middleware",
    "sslkey",
    "database",
    "catalog",
    "schema",
];

pub(crate) fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let last_word = name.rsplit(['.', '_', '-']).next().unwrap_or_default();
    (SECRET_WORDS.iter().any(|word| name.contains(word)) || SECRET_LAST_WORDS.contains(&last_word))
        && !HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Any option's value, read as `[scheme://][user[:password]@]place[?name=value&...]`.
pub(crate) struct Url<'a> {
    scheme: &'a str,
    login: Option<(&'a str, Option<&'a str>)>,
    place: &'a str,
    parameters: Vec<&'a str>,
}

impl<'a> Url<'a> {
    pub fn split(text: &'a str) -> Url<'a> {
        let is_scheme =
            |end: &usize| text[..*end].chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let (scheme, rest) = text.split_at(text.find("://").filter(is_scheme).map_or(0, |end| end + 3));
        // Without a password, an @ may as well be part of a name or a path.
        let is_login = |login: &str| login.contains(':') || !scheme.is_empty() && !login.contains(['/', '?']);
        let (login, rest) = match rest.rsplit_once('@').filter(|(login, _)| is_login(login)) {
            Some((login, rest)) => {
                (Some(login.split_once(':').map_or((login, None), |(user, word)| (user, Some(word)))), rest)
            }
            None => (None, rest),
        };
        let (place, parameters) =
            rest.split_once('?').map_or((rest, Vec::new()), |(place, all)| (place, all.split('&').collect()));
        Url { scheme, login, place, parameters }
    }

    /// Fails where a secret could not be told from the rest.
    pub fn check(&self) -> Result<()> {
        let (user, password) = self.login.unwrap_or_default();
        if [user, password.unwrap_or_default()].iter().any(|part| part.contains(['/', '?'])) {
            return Err(Error::new("it is unclear where its password ends")
                .with_help("write / and ? in a password as %2F and %3F, and any later @ as %40"));
        }
        let kept = self.spelled(true);
        let name_at_end = |text: &str| {
            text.trim_end()
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
                .is_some_and(names_secret)
        };
        if kept.rsplit('=').skip(1).any(name_at_end) {
            return Err(Error::new("it holds a secret that cannot be hidden").with_help(
                "give the secret as an option of its own, or the whole value by env.OPTION=VARIABLE",
            ));
        }
        Ok(())
    }

    pub fn secrets(&self) -> Vec<String> {
        // libpq's other form, which a variable may hold, has spaces between its pairs.
        let pairs = self.parameters.iter().copied().chain(self.place.split([' ', ';']));
        let password = self.login.and_then(|(_, password)| password);
        // A driver may cut a password at a mark that was not encoded, and repeat a piece of it as a host or a port.
        let pieces = password.into_iter().flat_map(|password| password.split(['@', '/', '?', '#', ':']));
        let values = pairs.filter_map(secret_of).chain(password).chain(pieces);
        values.map(|value| value.trim_matches('\'').to_owned()).collect()
    }

    /// Without its secrets.
    pub fn spelled(&self, with_user: bool) -> String {
        let user = self.login.filter(|_| with_user).map(|(user, _)| format!("{user}@")).unwrap_or_default();
        let kept = Vec::from_iter(self.parameters.iter().copied().filter(|pair| secret_of(pair).is_none()));
        let mark = if kept.is_empty() { "" } else { "?" };
        format!("{}{user}{}{mark}{}", self.scheme, self.place, kept.join("&"))
    }
}

fn secret_of(pair: &str) -> Option<&str> {
    let (name, value) = pair.split_once('=')?;
    names_secret(&percent_decode_str(name).decode_utf8_lossy()).then_some(value)
}

/// Each secret, in every spelling in which a driver may repeat it. The longest come first.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn new(secrets: &[String]) -> Secrets {
        let spellings = |secret: &String| {
            let decoded = percent_decode_str(secret).decode_utf8_lossy().into_owned();
            let (encoded, quoted) = (utf8_percent_encode(secret, NON_ALPHANUMERIC), secret.escape_debug());
            // A token after `Bearer`, or a line of a key or of JSON.
            let parts = secret.split([' ', '\n', '"']).filter(|part| part.len() >= 12).map(str::to_owned);
            Vec::from_iter(parts.chain([secret.clone(), decoded, encoded.to_string(), quoted.to_string()]))
        };
        let mut all = Vec::from_iter(secrets.iter().flat_map(spellings).filter(|it| !it.is_empty()));
        all.sort_by(|one, other| other.len().cmp(&one.len()).then(one.cmp(other)));
        all.dedup();
        Secrets(all)
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }
}
