//! `--redact`: keyed hashes in place of row values.

use std::io;
use std::path::{Path, PathBuf};

use ring::hmac;
use rowproof_model::{
    Difference, Error, Explanation, Failure, Kind, Result, Row, RowBuf, Sample, Sides, Subject, Value,
};

use crate::private;

const HIDDEN: Value<'static> = Value::text("#");

pub struct Redactor(hmac::Key);

impl Redactor {
    /// Uses the secret in `home`, so that a key has the same hash in every run. Without `home`, the secret is new.
    pub fn new(home: Option<&Path>) -> Result<Self> {
        let fresh = private::random_secret().map_err(|error| Error::new(error.to_string()))?;
        let kept = |path: PathBuf| {
            let secret = private::open_or_create(&path).and_then(|file| private::keep_secret(file, &fresh));
            secret
                .and_then(|secret| secret.try_into().map_err(|_| io::Error::other("it is damaged")))
                .map_err(|error| {
                    Error::new(format!("cannot use {}: {error}", path.display()))
                        .with_help("check its permissions, or delete it so that a new one is made")
                })
        };
        let secret = home.map_or(Ok(fresh), |home| kept(home.join("redaction.key")))?;
        Ok(Redactor(hmac::Key::new(hmac::HMAC_SHA256, &secret)))
    }

    /// A token that identifies the secret. Keys cannot be matched between runs with different secrets.
    pub fn mark(&self) -> String {
        self.token(&[])
    }

    fn hash(&self, parts: &[&[u8]]) -> hmac::Tag {
        let mut context = hmac::Context::with_key(&self.0);
        for part in parts {
            context.update(&(part.len() as u64).to_le_bytes());
            context.update(part);
        }
        context.sign()
    }

    fn token(&self, parts: &[&[u8]]) -> String {
        format!("#{}", hex::encode(&self.hash(parts).as_ref()[..8]))
    }

    fn key_token(&self, subject: &Subject, row: Row<'_>) -> String {
        self.token(&[subject.name().as_bytes(), row.split_at(subject.key_len).0.as_bytes()])
    }

    /// A value that differs is hashed with its key, so that equal values in different rows do not show.
    fn value_token(&self, key: &str, column: usize, value: &RowBuf) -> String {
        self.token(&[key.as_bytes(), &(column as u64).to_le_bytes(), value.as_row().as_bytes()])
    }

    pub fn difference(&self, difference: &Difference) -> Difference {
        let Difference { subject, order, rows, columns, .. } = difference;
        let key = self.key_token(subject, difference.row());
        let hide = |row: &RowBuf| {
            let mut hidden = RowBuf::new();
            for (at, value) in row.as_row().values().enumerate() {
                if at < subject.key_len {
                    hidden.push(Value::text(&key));
                } else if columns.contains(&at) {
                    hidden.push(Value::text(&self.value_token(&key, at, &RowBuf::from_iter([value]))));
                } else {
                    hidden.push(HIDDEN);
                }
            }
            hidden
        };
        // Every field is listed, so that a new one cannot pass unredacted.
        Difference {
            subject: subject.clone(),
            kind: difference.kind,
            order: self.hash(&[b"order", subject.name().as_bytes(), order]).as_ref()[..16].to_vec(),
            rows: rows.as_ref().map(|row| row.as_ref().map(hide)),
            columns: columns.clone(),
            held_keys: Sides::default(),
            key_repeats: difference.key_repeats,
            is_copy: difference.is_copy,
            block: difference.block,
            persistence: difference.persistence,
            evidence: difference.evidence,
            checked: difference.checked,
        }
    }

    /// Its sample gets the hashes that the row has as a difference.
    pub fn explanation(&self, subject: &Subject, explanation: &Explanation) -> Explanation {
        // Every field is listed, so that a new one cannot pass unredacted.
        let Explanation { kind, column, cause, rows, redacted_text, option, sample, text: _, claim: _ } =
            explanation;
        let hide = |Sample { key, values }: &Sample| {
            let token = self.key_token(subject, key.as_row());
            let differing = column.filter(|_| *kind == Kind::Changed);
            let value = |row: &Option<RowBuf>| {
                Some(RowBuf::from_iter([Value::text(&self.value_token(&token, differing?, row.as_ref()?))]))
            };
            Sample {
                key: key.as_row().cells().map(|_| Value::text(&token)).collect(),
                values: values.as_ref().map(value),
            }
        };
        Explanation {
            kind: *kind,
            column: *column,
            cause: *cause,
            rows: *rows,
            text: redacted_text.clone(),
            redacted_text: redacted_text.clone(),
            option: option.clone(),
            sample: sample.as_ref().map(hide),
            claim: String::new(),
        }
    }

    pub fn failure(&self, Failure { subject, kind, key, reason }: &Failure) -> Failure {
        let token = self.key_token(subject, key.as_row());
        let key = key.as_row().cells().map(|_| Value::text(&token)).collect();
        Failure { subject: subject.clone(), kind: *kind, key, reason: reason.clone().redacted() }
    }
}
