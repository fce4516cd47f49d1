//! Puts a line together from its pieces in bounded memory, by leaving out its longest values.

/// Stands where a quoted value was.
pub const OMITTED: &[u8] = b"omitted";

const LONGEST_VALUE: usize = 256 * 1024;
const LONGEST_LINE: usize = 8 * 1024 * 1024;
/// Ends a line that was cut short, so that its tuple fits no table.
const CUT: &[u8] = b" ?";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Between,
    Name,
    Value,
    /// After a quote that ends a value, unless another follows.
    Quote,
}

#[derive(Default)]
pub struct LongLine {
    text: Vec<u8>,
    place: Place,
    value_start: usize,
    is_begun: bool,
    is_cut: bool,
}

impl LongLine {
    /// Gives the line with its last piece.
    pub fn add<'a>(&'a mut self, piece: &'a [u8], is_last: bool) -> Option<&'a [u8]> {
        if !self.is_begun {
            if is_last {
                return Some(piece);
            }
            *self = LongLine::default();
        }
        self.is_begun = !is_last;
        for &byte in piece {
            self.is_cut |= self.text.len() > LONGEST_LINE;
            if self.is_cut {
                break;
            }
            self.push(byte);
        }
        if !is_last {
            return None;
        }
        if self.is_cut {
            self.text.extend(CUT);
        } else if self.place == Place::Quote {
            self.end_value();
        }
        Some(&self.text)
    }

    fn push(&mut self, byte: u8) {
        if self.place == Place::Quote && byte != b'\'' {
            self.end_value();
        }
        if self.place == Place::Between {
            self.value_start = self.text.len();
        }
        self.place = match (self.place, byte) {
            (Place::Between, b'"') => Place::Name,
            (Place::Name, b'"') => Place::Between,
            (Place::Between | Place::Quote, b'\'') => Place::Value,
            (Place::Value, b'\'') => Place::Quote,
            (place, _) => place,
        };
        if !self.is_too_long() {
            self.text.push(byte);
        }
    }

    fn is_too_long(&self) -> bool {
        self.text.len() - self.value_start > LONGEST_VALUE
    }

    fn end_value(&mut self) {
        if self.is_too_long() {
            self.text.truncate(self.value_start);
            self.text.extend(OMITTED);
        }
        self.place = Place::Between;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(line: &str) -> String {
        let mut long = LongLine::default();
        line.as_bytes().chunks(999).for_each(|piece| assert_eq!(long.add(piece, false), None));
        String::from_utf8_lossy(long.add(b"", true).unwrap()).into_owned()
    }

    #[test]
    fn only_the_longest_values_are_left_out() {
        let long = "a''\"".repeat(LONGEST_VALUE);
        let line = format!(" \"it's\"[text]:'{long}' b[text]:'''\"' c[bit]:B'{long}'");
        assert_eq!(joined(&line), " \"it's\"[text]:omitted b[text]:'''\"' c[bit]:Bomitted");
    }

    #[test]
    fn a_line_without_end_is_cut() {
        let line = joined(&"1".repeat(LONGEST_LINE + 5000));
        assert!(line.len() < LONGEST_LINE + 10 && line.ends_with("1 ?"));
    }
}
