//! Settles what each comparison means for a table's columns, and refuses those that the other side may read otherwise.

use rowproof_model::{Advice, Column, Error, Number, Order, Result, RowBuf, Type, Value};

use super::condition::{Condition, Operator, Tested, first};
use super::domain::{Domain, order};
use crate::csv::columns::style_of;
use crate::csv::moments::iso_moment;
use crate::csv::numbers::Decimal;
use crate::csv::settings::Settings;

const APART: &str = "give each side a filter of its own, with --source-where and --target-where";

pub(super) struct Operand {
    pub term: Term,
    /// Whether it names the collation of bytes.
    pub by_bytes: bool,
}

pub(super) enum Term {
    Null,
    Column(usize),
    Literal(Literal),
}

pub(super) enum Literal {
    /// Also TRUE and FALSE, as 1 and 0.
    Number(String),
    Text(String),
    Date(String),
    Timestamp(String),
    Time(String),
}

pub(super) struct Binder<'a> {
    pub columns: &'a [Column],
    pub advice: &'a Advice,
    /// The columns that the filter has named so far.
    pub tested: Vec<usize>,
}

impl<'a> Binder<'a> {
    pub fn find(&self, name: &str) -> Result<usize> {
        position(self.columns, name).ok_or_else(|| {
            Error::new(format!("the filter names `{name}`, and there is no such column"))
                .quoting("the filter names a column that there is not")
                .with_help("check its spelling, and put text in single quotes")
        })
    }

    pub fn is_null(&mut self, operand: &Operand) -> Condition {
        match operand.term {
            Term::Column(at) => Condition::IsNull(self.tested(at, Domain::Text)),
            ref constant => Condition::Constant(Some(matches!(constant, Term::Null))),
        }
    }

    /// An operand that stands alone, as a boolean does.
    pub fn truth(&mut self, operand: &Operand) -> Result<Condition> {
        let zero = Operand { term: Term::Literal(Literal::Number("0".to_owned())), by_bytes: false };
        self.compare(operand, Operator::UNEQUAL, &zero)
    }

    pub fn compare(&mut self, left: &Operand, operator: Operator, right: &Operand) -> Result<Condition> {
        let by_bytes = left.by_bytes || right.by_bytes;
        match (&left.term, &right.term) {
            (Term::Null, _) | (_, Term::Null) => Ok(Condition::Constant(None)),
            (&Term::Column(at), Term::Literal(literal)) => self.against(at, operator, &[literal], by_bytes),
            (Term::Literal(_), Term::Column(_)) => self.compare(right, operator.mirrored(), left),
            (&Term::Column(one), &Term::Column(other)) => {
                let domains = (
                    self.domain(one, operator, None, by_bytes)?,
                    self.domain(other, operator, None, by_bytes)?,
                );
                let domain = match domains {
                    (one, other) if one == other => one,
                    (Domain::Exact, Domain::Double) | (Domain::Double, Domain::Exact) => Domain::Double,
                    _ => {
                        return Err(self.refused(
                            one,
                            "is not of the type of the column that it is compared with",
                            APART,
                        ));
                    }
                };
                Ok(Condition::Columns(self.tested(one, domain), operator, self.tested(other, domain)))
            }
            (Term::Literal(one @ Literal::Number(_)), Term::Literal(other @ Literal::Number(_)))
                if let Some((one, other)) = one.read(Domain::Exact).zip(other.read(Domain::Exact)) =>
            {
                Ok(Condition::Constant(Some(operator.holds(order(first(&one), first(&other))))))
            }
            _ => Err(Error::new("the filter tests a literal where it needs a column")
                .with_help("compare a column with it, and name the column without single quotes")),
        }
    }

    pub fn among(&mut self, left: &Operand, list: &[Operand]) -> Result<Condition> {
        let (mut literals, mut any) = (Vec::new(), Vec::new());
        for item in list {
            match (&left.term, &item.term) {
                (Term::Column(_), Term::Literal(literal)) => literals.push(literal),
                _ => any.push(self.compare(left, Operator::EQUAL, item)?),
            }
        }
        if let (&Term::Column(at), false) = (&left.term, literals.is_empty()) {
            let by_bytes = left.by_bytes || list.iter().any(|item| item.by_bytes);
            any.push(self.against(at, Operator::EQUAL, &literals, by_bytes)?);
        }
        Ok(Condition::any(any))
    }

    fn against(
        &mut self,
        at: usize,
        operator: Operator,
        literals: &[&Literal],
        by_bytes: bool,
    ) -> Result<Condition> {
        let domain = self.domain(at, operator, literals.first().copied(), by_bytes)?;
        let mut values = Vec::new();
        for literal in literals {
            let value = literal.read(domain).ok_or_else(|| {
                let help = match domain {
                    Domain::Moment => "write it as '2024-03-01' or '2024-03-01 14:30:00', in UTC",
                    Domain::Text | Domain::CollatedText => "put the text in single quotes",
                    _ => "write a literal of the column's type",
                };
                self.refused(at, &format!("is compared with something that is not {}", domain.name()), help)
            })?;
            if let Some((doubt, help)) = self.doubt(at, domain, operator, literal, first(&value)) {
                return Err(self.refused(at, doubt, help));
            }
            values.push(value);
        }
        values.sort_by(|one, other| order(first(one), first(other)));
        Ok(Condition::Against(self.tested(at, domain), operator, values))
    }

    /// The other side's column, if the filter tests that too.
    fn partner(&self, at: usize) -> Option<&'a Column> {
        let Advice { partners, shares_filter, .. } = self.advice;
        partners.get(position(partners, &self.columns[at].name).filter(|_| *shares_filter)?)
    }

    fn server_column(&self, at: usize) -> Option<&'a Column> {
        self.partner(at).filter(|_| self.advice.faces_database)
    }

    /// A column of text is read as its partner is. One that has no type on either side is read as `literal` is.
    fn domain(
        &self,
        at: usize,
        operator: Operator,
        literal: Option<&Literal>,
        by_bytes: bool,
    ) -> Result<Domain> {
        let (column, partner) = (&self.columns[at], self.partner(at));
        let domain_of = |column: &Column| {
            let fault = format!("is {}, which a file can only test for NULL", column.declared);
            Domain::of(&column.kind).ok_or_else(|| self.refused(at, &fault, "filter by another column"))
        };
        let (own, other) = (domain_of(column)?, partner.map(domain_of).transpose()?);
        let is_server_text = self.server_column(at).is_some_and(|it| !it.loose || it.kind != Type::Other);
        let is_untyped = column.loose && !is_server_text && partner.is_none_or(|partner| partner.loose);
        Ok(match (own, other) {
            (Domain::Text, _) if by_bytes => Domain::Text,
            (Domain::Text, None | Some(Domain::Text)) => match literal {
                Some(literal) if is_untyped && literal.domain() != Domain::Text => literal.domain(),
                _ => self.text_domain(at, operator, literal, is_untyped)?,
            },
            (Domain::Text, Some(other)) => other,
            (_, None) => own,
            (_, Some(Domain::Text)) if !is_server_text => own,
            (_, Some(other)) if own == other || (own.is_number() && other.is_number()) => own.max(other),
            (_, Some(other)) => {
                let fault = format!("is {} in the file, and {} on the other side", own.name(), other.name());
                return Err(self.refused(at, &fault, APART));
            }
        })
    }

    fn text_domain(
        &self,
        at: usize,
        operator: Operator,
        literal: Option<&Literal>,
        is_untyped: bool,
    ) -> Result<Domain> {
        let is_collated = self.server_column(at).is_some_and(|column| {
            column.order != Order::Canonical || !matches!(column.kind, Type::Text { padded: false, .. })
        });
        let may_be_value = match literal {
            Some(Literal::Text(text)) => {
                text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
            }
            _ => true,
        };
        let (fault, help) = match () {
            () if operator.needs_order() && is_collated => (
                "is text, which the database may put in another order than a file does",
                "order it by its bytes, as in COLUMN COLLATE \"C\" < 'text', or give each side a filter of its own",
            ),
            () if operator.needs_order() && is_untyped && may_be_value => (
                "has no type, so it may be meant in the order of text or of values",
                "compare it with a number without quotes, a date such as '2024-03-01', or 'text' COLLATE \"C\"",
            ),
            () if self.server_column(at).is_some()
                && matches!(literal, Some(Literal::Text(text)) if text.contains('\\')) =>
            {
                ("is compared with a backslash, which some databases take for an escape", APART)
            }
            () => return Ok(if is_collated { Domain::CollatedText } else { Domain::Text }),
        };
        Err(self.refused(at, fault, help))
    }

    /// Where engines disagree about a comparison: why, and what to do.
    fn doubt(
        &self,
        at: usize,
        domain: Domain,
        operator: Operator,
        literal: &Literal,
        value: Value<'_>,
    ) -> Option<(&'static str, &'static str)> {
        let (server, columns) = (self.server_column(at), [Some(&self.columns[at]), self.partner(at)]);
        let is_date = columns.iter().flatten().any(|column| column.kind == Type::Date);
        // Of a day, such text comes after the day's own spelling and before the next day's.
        let is_safe_as_text = literal.text().len() == "2024-03-01".len()
            && (is_date
                || (operator.needs_order()
                    && operator.holds(std::cmp::Ordering::Equal)
                        == operator.holds(std::cmp::Ordering::Greater)));
        Some(match (domain, value) {
            (Domain::Single, _) if literal.read(Domain::Double).as_ref().map(first) != Some(value) => (
                "is a float of single precision, and engines differ on whether to round the literal to that",
                "compare it with a number that such a float holds exactly, such as 0.25",
            ),
            (Domain::Moment, Value::Timestamp(moment)) if is_date && moment.nanos != 0 => (
                "is a date, and engines differ on whether to ignore the literal's time of day",
                "write the date alone",
            ),
            (Domain::Moment, Value::Timestamp(moment)) if server.is_some() && moment.nanos % 1000 != 0 => {
                ("is compared with a time that a database would round", "write at most six decimal places")
            }
            (Domain::Moment, _) if server.is_some_and(|column| column.loose) && !is_safe_as_text => (
                "is compared as text by the database",
                "use >= or < with a date alone, or give each side a filter of its own",
            ),
            (Domain::Uuid, _) if server.is_some() && operator.needs_order() => {
                ("is a UUID, which engines put in different orders", APART)
            }
            _ => return None,
        })
    }

    fn refused(&self, at: usize, fault: &str, help: &str) -> Error {
        Error::new(format!("in the filter, `{}` {fault}", self.columns[at].name)).with_help(help)
    }

    fn tested(&mut self, at: usize, domain: Domain) -> Tested {
        let position = self.tested.iter().position(|&tested| tested == at).unwrap_or_else(|| {
            self.tested.push(at);
            self.tested.len() - 1
        });
        Tested {
            position,
            name: self.columns[at].name.clone(),
            domain,
            has_decimal_comma: style_of(&self.columns[at])
                .is_some_and(|style| style.decimal == Some(Decimal::Comma)),
            may_spell_null: self.may_spell_null(at),
        }
    }

    /// Whether nothing has settled what a word such as `NULL` is in a column of fields. A typed partner does, and it
    /// does not matter where another such file has the same filter.
    fn may_spell_null(&self, at: usize) -> bool {
        let (column, Advice { partners, shares_filter, settings, .. }) = (&self.columns[at], self.advice);
        let partner = position(partners, &column.name).map(|at| &partners[at]);
        style_of(column).is_some_and(|style| !style.is_named)
            && partner.is_none_or(|partner| !shares_filter && style_of(partner).is_some())
            && Settings::parse(settings).is_ok_and(|settings| settings.nulls.is_none())
    }
}

/// The column of exactly that name, or else the only one that has it in another case.
fn position(columns: &[Column], name: &str) -> Option<usize> {
    let mut alike = (0..columns.len()).filter(|&at| columns[at].name.to_lowercase() == name.to_lowercase());
    (columns.iter().position(|column| column.name == name))
        .or_else(|| alike.next().filter(|_| alike.next().is_none()))
}

impl Literal {
    fn text(&self) -> &str {
        let (Literal::Number(text)
        | Literal::Text(text)
        | Literal::Date(text)
        | Literal::Timestamp(text)
        | Literal::Time(text)) = self;
        text
    }

    /// What it is when no column says.
    fn domain(&self) -> Domain {
        match self {
            Literal::Number(_) => Domain::Exact,
            Literal::Text(text) if iso_moment(text.as_bytes()).is_none() => Domain::Text,
            Literal::Text(_) | Literal::Date(_) | Literal::Timestamp(_) => Domain::Moment,
            Literal::Time(_) => Domain::Time,
        }
    }

    /// As a row of one value. It takes only the spellings on which engines agree, and so no zone but UTC.
    fn read(&self, domain: Domain) -> Option<RowBuf> {
        let (text, mut spare) = (self.text(), String::new());
        let fits = match (self, domain) {
            (Literal::Number(_) | Literal::Text(_), Domain::Exact | Domain::Double | Domain::Single) => {
                Number::parse(text.as_bytes(), &mut spare).is_some()
            }
            (Literal::Text(_) | Literal::Date(_) | Literal::Timestamp(_), Domain::Moment) => {
                match iso_moment(text.as_bytes())? {
                    Value::Date(_) => true,
                    _ if matches!(self, Literal::Date(_)) => false,
                    Value::Instant(_) => ["Z", "+00", "+00:00"].iter().any(|zone| text.ends_with(zone)),
                    _ => text.ends_with(|last: char| last.is_ascii_digit()),
                }
            }
            (Literal::Text(_) | Literal::Time(_), Domain::Time) => {
                text.ends_with(|last: char| last.is_ascii_digit())
            }
            (Literal::Text(_), _) => true,
            _ => false,
        };
        domain.read(Value::text(text), &mut spare).filter(|_| fits).map(|value| RowBuf::from_iter([value]))
    }
}
