//! Structs, maps and unions as JSON documents. A value that JSON has no type for is a string, spelled as in reports.

use std::io::Write;

use rowproof_model::Value;

use super::form::{Form, Member};
use super::values::{Stored, Values};

pub(super) struct Json<'a> {
    pub text: &'a mut Vec<u8>,
    pub digits: &'a mut String,
    pub omits_zones: bool,
}

impl Json<'_> {
    pub(super) fn write(&mut self, form: &Form, values: &Values, at: usize) -> Option<()> {
        match (form, values.find(at)?) {
            (_, (Stored::Null, _)) => self.text.write_all(b"null").ok(),
            (Form::Plain(meaning), _) => {
                write_value(values.value(at, *meaning, self.digits)?, self.omits_zones, self.text)
            }
            (Form::List(element), (Stored::Lists { ranges, elements }, at)) => {
                self.enclosed(*b"[]", ranges.get(at)?.clone(), |json, at| json.write(element, elements, at))
            }
            (Form::Map(entry), (Stored::Lists { ranges, elements }, at)) => {
                self.enclosed(*b"{}", ranges.get(at)?.clone(), |json, at| {
                    json.write_entry(entry, elements, at)
                })
            }
            (Form::Struct(forms), (Stored::Structs(fields), at)) if forms.len() == fields.len() => {
                self.write_fields(forms.iter().zip(fields), at)
            }
            (Form::Evolved { stored, shown }, (Stored::Structs(fields), at)) => {
                self.enclosed(*b"{}", shown, |json, (name, member)| {
                    write_name(name, json.text)?;
                    match member {
                        &Member::Stored(place) => json.write(&stored.get(place)?.1, fields.get(place)?, at),
                        Member::Fixed(value) => {
                            write_value(value.as_row().get(0)?, json.omits_zones, json.text)
                        }
                    }
                })
            }
            // The member's name is part of the value, as two members may have one type.
            (Form::Union(forms), (Stored::Unions { places, members }, at)) => {
                let &(member, at) = places.get(at)?;
                self.write_fields([(forms.get(member)?, members.get(member)?)], at)
            }
            _ => None,
        }
    }

    fn enclosed<T>(
        &mut self,
        [open, close]: [u8; 2],
        members: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Option<()>,
    ) -> Option<()> {
        self.text.push(open);
        for member in members {
            write(self, member)?;
            self.text.push(b',');
        }
        self.text.pop_if(|last| *last == b',');
        self.text.push(close);
        Some(())
    }

    fn write_fields<'f>(
        &mut self,
        fields: impl IntoIterator<Item = (&'f (String, Form), &'f Values)>,
        at: usize,
    ) -> Option<()> {
        self.enclosed(*b"{}", fields, |json, ((name, form), values)| {
            write_name(name, json.text)?;
            json.write(form, values, at)
        })
    }

    fn write_entry(&mut self, entry: &Form, entries: &Values, at: usize) -> Option<()> {
        let (Form::Struct(forms), (Stored::Structs(fields), at)) = (entry, entries.find(at)?) else {
            return None;
        };
        let ([(_, key), (_, value)], [keys, values]) = (forms.as_slice(), fields.as_slice()) else {
            return None;
        };
        let start = self.text.len();
        self.write(key, keys, at)?;
        if self.text.get(start) != Some(&b'"') {
            let key = self.text.split_off(start);
            write_string(&key, self.text)?;
        }
        self.text.push(b':');
        self.write(value, values, at)
    }
}

fn write_name(name: &str, out: &mut Vec<u8>) -> Option<()> {
    write_string(name.as_bytes(), out)?;
    out.push(b':');
    Some(())
}

fn write_value(value: Value<'_>, omits_zones: bool, out: &mut Vec<u8>) -> Option<()> {
    match value {
        Value::Null => out.write_all(b"null").ok(),
        Value::Instant(at) if omits_zones => write_value(Value::Timestamp(at), omits_zones, out),
        Value::Text(text) | Value::Json(text) => write_string(text, out),
        Value::Bool(_) | Value::Number(_) => write!(out, "{value}").ok(),
        Value::Float32(float) if float.is_finite() => write!(out, "{value}").ok(),
        Value::Float64(float) if float.is_finite() => write!(out, "{value}").ok(),
        _ => write!(out, "\"{value}\"").ok(),
    }
}

/// Byte by byte, since the text may not be UTF-8.
fn write_string(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            ..b' ' => write!(out, "\\u{byte:04x}").ok()?,
            _ => out.push(byte),
        }
    }
    out.push(b'"');
    Some(())
}
