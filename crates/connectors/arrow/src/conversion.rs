//! How one column is read: its description, and each of its values.

use rowproof_model::{Advice, Column, RowBuf, Type, Value};

use super::form::Form;
use super::json::Json;
use super::meaning::Meaning;
use super::values::{Stored, Values};

/// The `native` of a struct, a map, a union or a list of lists.
const NESTED: &str = "nested";

/// Whether the way in which a column is read depends on what it is compared with.
pub fn is_nested(column: &Column) -> bool {
    column.native == NESTED
}

pub struct Conversion {
    form: Form,
    /// Whether each value is read as JSON.
    is_document: bool,
    /// Whether that JSON spells an instant without the `Z`.
    omits_zones: bool,
}

/// Space that is used again for each value.
#[derive(Default)]
pub struct Spare {
    pub(super) digits: String,
    json: Vec<u8>,
}

impl Conversion {
    pub fn new(form: Form, advice: Option<&Advice>) -> Conversion {
        // Without partners, a table is to be created. SQL's arrays cannot hold lists of different lengths.
        let is_alone = advice.is_some_and(|advice| advice.partners.is_empty());
        // INT96 does not say whether it is in UTC. It must equal an instant within a struct, as it does outside one.
        let omits_zones = advice.is_some_and(|advice| advice.partners.iter().any(is_nested));
        Conversion { is_document: form.is_json() || (is_deep(&form) && is_alone), form, omits_zones }
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    pub fn column(&self, name: &str, nullable: bool) -> Column {
        let (kind, declared) = self.form.kind();
        let kind = if self.is_document { Type::Json } else { kind };
        let native = if is_deep(&self.form) || self.is_document { NESTED.to_owned() } else { String::new() };
        let (name, loose) = (name.to_owned(), matches!(self.form, Form::Plain(Meaning::Unknown)));
        Column { name, declared, kind, loose, nullable, native, ..Column::default() }
    }

    /// Appends the value at `at`. `None` if there is none, or if it is not of the column's form.
    #[inline(always)]
    pub fn push(&self, values: &Values, at: usize, spare: &mut Spare, row: &mut RowBuf) -> Option<()> {
        match self.form {
            Form::Plain(meaning) => row.push(values.value(at, meaning, &mut spare.digits)?),
            _ => self.push_nested(&self.form, values, at, spare, row)?,
        }
        Some(())
    }

    fn push_nested(
        &self,
        form: &Form,
        values: &Values,
        at: usize,
        spare: &mut Spare,
        row: &mut RowBuf,
    ) -> Option<()> {
        match (form, values.find(at)?) {
            (_, (Stored::Null, _)) => row.push(Value::Null),
            _ if self.is_document => {
                spare.json.clear();
                Json { text: &mut spare.json, digits: &mut spare.digits, omits_zones: self.omits_zones }
                    .write(form, values, at)?;
                row.push(Value::Json(&spare.json));
            }
            (Form::Plain(meaning), _) => row.push(values.value(at, *meaning, &mut spare.digits)?),
            (Form::List(element), (Stored::Lists { ranges, elements }, at)) => {
                row.push_array(1, |array| {
                    ranges
                        .get(at)?
                        .clone()
                        .try_for_each(|at| self.push_nested(element, elements, at, spare, array))
                })?
            }
            _ => return None,
        }
        Some(())
    }
}

fn is_deep(form: &Form) -> bool {
    matches!(form, Form::List(element) if !matches!(**element, Form::Plain(_)))
}
