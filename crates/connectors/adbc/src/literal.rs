//! How each engine spells values.

use rowproof_model::{Column, Date, DateTime, Interval, NANOS_PER_DAY, Number, Time, Type, Value};
use rowproof_sql::{enclose, hex};

use super::dialect::{Engine, Sql};

const FIRST_POSTGRES_DATE: Date = Date { year: -4713, month: 11, day: 24 };
const LAST_POSTGRES_YEAR_OF_DATES: i32 = 5_874_897;
const LAST_POSTGRES_YEAR_OF_TIMESTAMPS: i32 = 294_276;

impl Sql {
    /// `None` if the column cannot hold the value, or the engine is not known to have a literal for it.
    pub(crate) fn constant(&self, column: &Column, value: Value<'_>) -> Option<String> {
        let engine = self.engine;
        let text = match (&column.kind, value) {
            (Type::Boolean, Value::Bool(value)) => {
                return Some(if value { "TRUE" } else { "FALSE" }.to_owned());
            }
            (Type::Integer { min, max }, Value::Number(number)) => {
                return number.as_i128().filter(|it| (min..=max).contains(&it)).map(|it| it.to_string());
            }
            (Type::Text { .. } | Type::Enum | Type::Bits | Type::Other, Value::Text(text)) => {
                return self.string(str::from_utf8(text).ok()?);
            }
            (Type::Bytes, Value::Bytes(bytes)) => {
                return Some(match engine {
                    Engine::Postgres => format!("decode('{}', 'hex')", hex(bytes)),
                    Engine::DuckDb | Engine::BigQuery => format!("FROM_HEX('{}')", hex(bytes)),
                    _ => format!("X'{}'", hex(bytes)),
                });
            }
            (Type::Decimal { limits }, Value::Number(number)) if fits(number, *limits) => match engine {
                // To these two, a number with a point may be a float.
                Engine::DuckDb | Engine::BigQuery => number.to_string(),
                _ => return Some(number.to_string()),
            },
            (Type::Decimal { .. }, Value::Float64(_)) if engine == Engine::Postgres => value.to_string(),
            (Type::Uuid, Value::Uuid(_)) => value.to_string(),
            // It prints more hours than it parses.
            (Type::Interval, Value::Interval(Interval { months, days, micros }))
                if engine == Engine::DuckDb =>
            {
                format!("{months} months {days} days {micros} microseconds")
            }
            (Type::Interval, Value::Interval(interval)) => span(interval),
            (Type::Time { .. }, Value::Time(time)) => self.clock(time)?,
            (Type::Date, Value::Date(date)) => self.moment(date, "", LAST_POSTGRES_YEAR_OF_DATES)?,
            (Type::Timestamp { .. }, Value::Timestamp(moment)) => self.date_time(moment, "")?,
            (Type::Instant { .. }, Value::Instant(moment)) => self.date_time(moment, "+00:00")?,
            _ => return None,
        };
        Some(match (engine, &column.kind) {
            // Such a constant takes the type of what it is compared with.
            (Engine::Postgres, _) => format!("'{text}'"),
            (Engine::DuckDb, _) => format!("TRY_CAST('{text}' AS {})", column.declared),
            (_, Type::Interval | Type::Uuid) | (Engine::Other, Type::Instant { .. }) => return None,
            (Engine::BigQuery, Type::Decimal { .. }) => format!("BIGNUMERIC '{text}'"),
            (Engine::Snowflake, kind) => format!("CAST('{text}' AS {})", self.type_name(kind)?),
            (_, kind) => format!("{} '{text}'", self.type_name(kind)?),
        })
    }

    pub(crate) fn string(&self, text: &str) -> Option<String> {
        if self.has_escapes && (self.engine != Engine::Other || !text.contains('\0')) {
            let escapes = [('\\', r"\\"), ('\'', r"\'"), ('\n', r"\n"), ('\r', r"\r"), ('\0', r"\u0000")];
            let text = escapes.iter().fold(text.to_owned(), |text, (c, escape)| text.replace(*c, escape));
            return Some(format!("'{text}'"));
        }
        let parts = Vec::from_iter(text.split('\0').map(|part| enclose(part, '\'')));
        match parts.as_slice() {
            [whole] => Some(whole.clone()),
            _ => (self.engine == Engine::DuckDb).then(|| format!("concat({})", parts.join(", chr(0), "))),
        }
    }

    /// A type that holds values of this kind, for a cast. `None` if the engine has none.
    pub(crate) fn type_name(&self, kind: &Type) -> Option<String> {
        use Engine::{BigQuery, DuckDb, Postgres, Snowflake, Spark};
        let name = match (self.engine, kind) {
            (_, Type::Boolean) => "BOOLEAN",
            (BigQuery, Type::Integer { .. }) => "INT64",
            (_, Type::Integer { max, .. }) if *max <= i16::MAX.into() => "SMALLINT",
            (_, Type::Integer { max, .. }) if *max <= i32::MAX.into() => "INTEGER",
            (_, Type::Integer { .. }) => "BIGINT",
            (BigQuery, Type::Decimal { .. }) => "NUMERIC",
            (_, Type::Decimal { limits: Some((precision, scale)) }) => {
                return Some(format!("DECIMAL({precision},{scale})"));
            }
            (BigQuery | Snowflake, Type::Float32) => return None,
            (Spark, Type::Float32) => "FLOAT",
            (_, Type::Float32) => "REAL",
            (BigQuery, Type::Float64) => "FLOAT64",
            (Spark, Type::Float64) => "DOUBLE",
            (_, Type::Float64) => "DOUBLE PRECISION",
            (Postgres, Type::Text { padded: true, max_chars: Some(most) }) => {
                return Some(format!("CHAR({most})"));
            }
            (_, Type::Text { padded: true, .. }) => return None,
            (BigQuery | Spark, Type::Text { .. }) => "STRING",
            (_, Type::Text { .. }) => "VARCHAR",
            (Postgres | DuckDb, Type::Bytes) => "BYTEA",
            (BigQuery, Type::Bytes) => "BYTES",
            (Spark, Type::Bytes) => "BINARY",
            (_, Type::Bytes) => "VARBINARY",
            (_, Type::Date) => "DATE",
            (_, Type::Time { .. }) => "TIME",
            (Snowflake | Spark, Type::Timestamp { .. }) => "TIMESTAMP_NTZ",
            (BigQuery, Type::Timestamp { .. }) => "DATETIME",
            (_, Type::Timestamp { .. }) | (BigQuery | Spark, Type::Instant { .. }) => "TIMESTAMP",
            (Snowflake, Type::Instant { .. }) => "TIMESTAMP_TZ",
            (_, Type::Instant { .. }) => "TIMESTAMP WITH TIME ZONE",
            (Postgres | DuckDb, Type::Uuid) => "UUID",
            _ => return None,
        };
        Some(name.to_owned())
    }

    fn clock(&self, time: Time) -> Option<String> {
        let is_in_day = (0..NANOS_PER_DAY + i64::from(self.engine.is_known_well())).contains(&time.0);
        let has_nanos = matches!(self.engine, Engine::DuckDb | Engine::Snowflake | Engine::Other);
        (is_in_day && (has_nanos || time.0 % 1000 == 0)).then(|| time.to_string())
    }

    fn date_time(&self, moment: DateTime, zone: &str) -> Option<String> {
        let time = format!(" {}{zone}", self.clock(Time(moment.nanos))?);
        self.moment(moment.date, &time, LAST_POSTGRES_YEAR_OF_TIMESTAMPS)
    }

    fn moment(&self, date: Date, time: &str, last_postgres_year: i32) -> Option<String> {
        if date.is_infinite() {
            return self.engine.is_known_well().then(|| date.to_string());
        }
        let Date { year, month, day } = date;
        let (days, spelled) = (date.days()?, |year: i32| format!("{year:04}-{month:02}-{day:02}"));
        match self.engine {
            Engine::Postgres if days < FIRST_POSTGRES_DATE.days()? || year > last_postgres_year => None,
            Engine::Postgres if year < 1 => Some(format!("{}{time} BC", spelled(1 - year))),
            Engine::DuckDb if year < 1 => Some(format!("{} (BC){time}", spelled(1 - year))),
            engine => (engine.is_known_well() || (1..=9999).contains(&year)).then(|| spelled(year) + time),
        }
    }
}

fn fits(number: Number<'_>, limits: Option<(u32, i32)>) -> bool {
    limits.is_none_or(|(precision, scale)| {
        let whole =
            number.to_string().trim_start_matches(['-', '0']).bytes().take_while(|&it| it != b'.').count();
        let most_whole = (i64::from(precision) - i64::from(scale)).max(0);
        number.scale() as i64 <= i64::from(scale.max(0)) && whole as i64 <= most_whole
    })
}

fn span(Interval { months, days, micros }: Interval) -> String {
    let (sign, seconds) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs() / 1_000_000);
    let clock = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{months} months {days} days {clock}.{:06}", micros.unsigned_abs() % 1_000_000)
}
