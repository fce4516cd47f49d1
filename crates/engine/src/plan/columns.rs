//! Pairing a table's columns, and choosing its key.

use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, Signed};
use jiff::tz::{Offset, TimeZone};
use rowproof_model::{Cause, Column, Error, Index, Side, Sides, Table};

use super::derived::find_stored;
use super::names;
use crate::Scope;
use crate::rule::{Allowances, Tolerance};

/// The highest limit of any server. Only a file can have more columns.
const MAX_COLUMNS: usize = 4096;

/// In place of a column's name, for `--allow-rounding`.
const EVERY_COLUMN: &str = "*";

/// A scope, with its tolerances and time zone parsed.
pub(super) struct ParsedScope<'a> {
    pub given: &'a Scope,
    tolerances: Vec<(Option<&'a str>, BigDecimal)>,
    zone: Option<TimeZone>,
}

/// A flag and a column name that was given with it.
pub(super) type Mention<'a> = (&'static str, &'a str);

/// The columns to compare, as positions on each side, the key first.
#[derive(Default)]
pub(super) struct Pairing {
    pub columns: Vec<Sides<usize>>,
    pub key_len: usize,
    /// Those that both sides have, and that are not compared.
    pub left_out: Vec<Sides<usize>>,
    /// Where the key came from, or `None` if it is the whole row.
    pub key_origin: Option<&'static str>,
    pub notes: Vec<String>,
    pub problems: Vec<Error>,
}

impl<'a> ParsedScope<'a> {
    pub(super) fn new(given: &'a Scope) -> Result<Self, Vec<Error>> {
        let mut errors = Vec::new();
        let distance = |(column, text): &'a (Option<String>, String)| {
            let distance = text.trim().parse::<BigDecimal>().ok().filter(|distance| {
                !distance.is_negative() && distance.fractional_digit_count().abs() <= 1000
            });
            let error = || {
                Error::new(format!("`{text}` is not a distance"))
                    .with_help("write --tolerance 0.001, or --tolerance price=0.01")
            };
            distance.map(|distance| (column.as_deref(), distance)).ok_or_else(|| errors.push(error())).ok()
        };
        let tolerances = given.tolerances.iter().filter_map(distance).collect();
        let zone = given
            .time_zone
            .as_deref()
            .and_then(|name| parse_zone(name).map_err(|error| errors.push(error)).ok());
        let zone = zone.filter(|zone| zone.to_fixed_offset().ok() != Some(Offset::UTC));
        if errors.is_empty() { Ok(ParsedScope { given, tolerances, zone }) } else { Err(errors) }
    }

    /// The column names in the options, each of which at least one table must have.
    fn mentions(&self) -> impl Iterator<Item = Mention<'a>> {
        let with = |flag, names: &'a [String]| names.iter().map(move |name| (flag, name.as_str()));
        let tolerated = self.tolerances.iter().filter_map(|(column, _)| Some(("--tolerance", (*column)?)));
        let renamed = self.given.renamed.iter().map(|names| ("--map", names.source.as_str()));
        let rounded = with("--allow-rounding", &self.given.allow_rounding);
        with("--exclude", &self.given.exclude)
            .chain(rounded.filter(|&(_, name)| name != EVERY_COLUMN))
            .chain(self.given.epochs.iter().map(|(name, _)| ("--epoch", name.as_str())))
            .chain(with("--trim", &self.given.trim))
            .chain(tolerated)
            .chain(renamed)
    }

    pub(super) fn names_in(&self, source: &Table, target: &Table) -> Vec<Mention<'a>> {
        let is_in = |&(flag, name): &Mention<'_>| {
            let has = |table: &Table| find(table, name).or_else(|| find_stored(table, name)).is_some();
            let expressions = self.given.write_expressions.iter().chain(&self.given.insert_expressions);
            let marker = self.given.soft_deletes.target.iter().map(|marker| &marker.column);
            let mut written = expressions.map(|(column, _)| column).chain(marker);
            let is_written = matches!(flag, "--allow-rounding" | "--epoch")
                && written.any(|column| column.eq_ignore_ascii_case(name));
            let is_alike = |own| names::differ_in_separators(Sides { source: own, target: name });
            let is_paired = || flag != "--map" && column_names(source).any(is_alike);
            has(source) || (has(target) && (flag == "--exclude" || is_written || is_paired()))
        };
        self.mentions().filter(is_in).collect()
    }

    /// A name that is in no table is probably misspelt, and the run would not be what the user meant.
    pub(super) fn unused(&self, used: &BTreeSet<Mention<'a>>) -> Vec<Error> {
        let error = |(flag, name): Mention<'_>| {
            let error = Error::new(format!("{flag} names `{name}`, and no source table has such a column"));
            let help = "check its spelling; `rowproof plan` lists the columns";
            match flag {
                "--exclude" => error.because(Cause::UnknownExcludedColumn(name.to_owned()), help),
                _ => error.with_help(help),
            }
        };
        self.mentions().filter(|mention| !used.contains(mention)).map(error).collect()
    }

    pub(super) fn allowances(&self, source: &Table, column: usize, in_key: bool) -> Allowances {
        let is_named = |name: &str| find(source, name) == Some(column);
        let own = self.tolerances.iter().rfind(|(name, _)| name.is_some_and(is_named));
        let tolerance = own.or(self.tolerances.iter().rfind(|(name, _)| name.is_none())).filter(|_| !in_key);
        Allowances {
            trim: self.given.trim.iter().any(|name| is_named(name)),
            empty_is_null: self.given.empty_is_null,
            zero_date_is_null: self.given.zero_date_is_null,
            tolerance: tolerance.map(|(name, distance)| Tolerance {
                distance: distance.clone(),
                floats_only: name.is_none(),
            }),
            ..self.for_writing(source, column)
        }
    }

    /// The allowances that apply even to a value that is written and not compared. `--allow-rounding COLUMN` overrules
    /// `--exact`, which overrules `--allow-rounding '*'`.
    pub(super) fn for_writing(&self, table: &Table, column: usize) -> Allowances {
        let is_named = |name: &str| find(table, name).or_else(|| find_stored(table, name)) == Some(column);
        let allows = |name: &String| if name == EVERY_COLUMN { !self.given.exact } else { is_named(name) };
        let rounding = self.given.allow_rounding.iter().any(allows);
        Allowances {
            rounding,
            exact: self.given.exact && !rounding,
            epoch: self.given.epochs.iter().rfind(|(name, _)| is_named(name)).map(|&(_, unit)| unit),
            zone: self.zone.clone(),
            ..Allowances::default()
        }
    }

    /// With `keys_only`, columns outside the key are left out, and their absence from the target is no problem.
    pub(super) fn pair(&self, tables: Sides<&Table>, label: &str, keys_only: bool) -> Pairing {
        let mut pairing = Pairing::default();
        let partners = self.partners(tables, label, &mut pairing);
        let mut named = |flag: &str, names: &[String]| -> Vec<usize> {
            let absent = |name: &str| {
                let hint = names::suggestion(name, column_names(tables.source));
                Error::new(format!("{label} has no column `{name}`, which {flag} names"))
                    .on(Side::Source)
                    .with_help(format!("{hint}{flag} applies to every table of the run"))
            };
            let mut seen = BTreeSet::new();
            let found = names.iter().filter_map(|name| {
                find(tables.source, name).ok_or_else(|| pairing.problems.push(absent(name))).ok()
            });
            found.filter(|&at| seen.insert(at)).collect()
        };
        let (given_key, chosen) = (named("--key", &self.given.key), named("--columns", &self.given.columns));
        let excluded: BTreeSet<usize> =
            self.given.exclude.iter().filter_map(|name| find(tables.source, name)).collect();
        let usable = |at: usize| partners[at].is_some() && !excluded.contains(&at);
        let (key, origin) = if self.given.key.is_empty() {
            natural_key(tables, &partners, usable)
        } else {
            (given_key, Some("--key"))
        };
        let wanted = |at: &usize| {
            !key.contains(at) && !excluded.contains(at) && (chosen.is_empty() || chosen.contains(at))
        };
        let rest = (0..partners.len()).filter(wanted).filter(|_| !keys_only || origin.is_none());
        for at in key.iter().copied().chain(rest) {
            let name = &tables.source.columns[at].name;
            match partners[at] {
                _ if excluded.contains(&at) => pairing.problems.push(
                    Error::new(format!("{label}: `{name}` is both in --key and in --exclude"))
                        .with_help("take it out of one of them"),
                ),
                Some(target) => pairing.columns.push(Sides { source: at, target }),
                None => {
                    pairing
                        .problems
                        .push(Error::new(format!("{label}: only the source has the column `{name}`")).because(
                        Cause::UnpairedColumn,
                        &format!(
                            "leave it out with --exclude {name}, or pair it with --map {name}=TARGET_COLUMN"
                        ),
                    ))
                }
            }
        }
        if pairing.columns.is_empty() && pairing.problems.is_empty() {
            pairing.problems.push(
                Error::new(format!("{label} has no column left to compare"))
                    .because(Cause::EveryColumnExcluded, "exclude fewer, or use --mode count"),
            );
        }
        if pairing.columns.len() > MAX_COLUMNS {
            let count = pairing.columns.len();
            pairing.problems.push(
                Error::new(format!(
                    "{label} has {count} columns to compare, over the limit of {MAX_COLUMNS}"
                ))
                .with_help("compare some at a time, with --key and --columns"),
            );
        }
        pairing.key_len =
            if origin.is_some() { key.len().min(pairing.columns.len()) } else { pairing.columns.len() };
        pairing.key_origin = origin;
        let compared: BTreeSet<usize> = pairing.columns.iter().map(|pair| pair.source).collect();
        let others = (0..partners.len()).filter(|at| !compared.contains(at));
        pairing.left_out =
            others.filter_map(|source| Some(Sides { source, target: partners[source]? })).collect();
        self.note_omissions(tables, &partners, &excluded, &mut pairing);
        pairing
    }

    /// For each source column, the position of its target column.
    pub(super) fn partners(
        &self,
        tables: Sides<&Table>,
        label: &str,
        pairing: &mut Pairing,
    ) -> Vec<Option<usize>> {
        let mut mapped = Vec::new();
        for Sides { source, target } in &self.given.renamed {
            match (find(tables.source, source), find(tables.target, target)) {
                (Some(source), Some(target)) => mapped.push(Sides { source, target }),
                // Another table of the run may be the one that was renamed.
                (Some(_), None) if find(tables.target, source).is_none() => pairing.problems.push(
                    Error::new(format!("{label} has no column `{target}`, which --map names"))
                        .on(Side::Target)
                        .with_help(format!(
                            "{}write --map SOURCE_COLUMN=TARGET_COLUMN",
                            names::suggestion(target, column_names(tables.target))
                        )),
                ),
                _ => {}
            }
        }
        let free = Sides::from_fn(|side| {
            let is_free = |at: &usize| !mapped.iter().any(|pair| pair[side] == *at);
            (0..tables[side].columns.len()).filter(is_free).collect::<Vec<_>>()
        });
        let free_names = Sides::from_fn(|side| {
            free[side].iter().map(|&at| tables[side].columns[at].name.as_str()).collect::<Vec<_>>()
        });
        let mut partners = vec![None; tables.source.columns.len()];
        for (&source, partner) in free.source.iter().zip(names::pair(free_names.as_ref().map(Vec::as_slice)))
        {
            partners[source] = partner.map(|at| free.target[at]);
        }
        for pair in mapped {
            let name = Sides::from_fn(|side| &tables[side].columns[pair[side]].name);
            pairing.notes.push(format!("`{}` is compared with the target's `{}`", name.source, name.target));
            partners[pair.source] = Some(pair.target);
        }
        partners
    }

    fn note_omissions(
        &self,
        tables: Sides<&Table>,
        partners: &[Option<usize>],
        excluded: &BTreeSet<usize>,
        pairing: &mut Pairing,
    ) {
        let compared = |at: &usize| pairing.columns.iter().any(|pair| pair.source == *at);
        let unchosen = (0..partners.len()).filter(|at| !compared(at) && !excluded.contains(at));
        let unpaired = (0..tables.target.columns.len()).filter(|&at| !partners.contains(&Some(at)));
        let lists = [
            ("excluded", list(tables.source, excluded.iter().copied())),
            ("not compared", list(tables.source, unchosen)),
            ("only in the target, and not compared", list(tables.target, unpaired)),
        ];
        pairing.notes.extend(
            lists
                .iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(what, names)| format!("{what}: {names}")),
        );
    }
}

/// The source's primary key, else its NOT NULL unique index, else the target's; as source positions.
fn natural_key(
    tables: Sides<&Table>,
    partners: &[Option<usize>],
    usable: impl Fn(usize) -> bool,
) -> (Vec<usize>, Option<&'static str>) {
    let origins = Sides {
        source: ["the source's primary key", "a unique index of the source"],
        target: ["the target's primary key", "a unique index of the target"],
    };
    for side in Side::BOTH {
        let table = tables[side];
        let mut indexes: Vec<&Index> = table.indexes.iter().filter(|index| index.is_key(table)).collect();
        indexes.sort_by_key(|index| (!index.primary, index.columns.len()));
        for index in indexes {
            let in_source = |&at: &usize| {
                if side == Side::Source {
                    Some(at)
                } else {
                    partners.iter().position(|&partner| partner == Some(at))
                }
            };
            let key: Option<Vec<usize>> =
                index.columns.iter().map(|at| in_source(at).filter(|&at| usable(at))).collect();
            if let Some(key) = key.filter(|key| !key.is_empty()) {
                return (key, Some(origins[side][usize::from(!index.primary)]));
            }
        }
    }
    (Vec::new(), None)
}

fn parse_zone(name: &str) -> Result<TimeZone, Error> {
    let offset = || jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    TimeZone::get(name).or_else(|_| offset()).map_err(|_| {
        Error::new(format!("`{name}` is not a time zone"))
            .with_help("give a name such as Europe/Berlin, or an offset such as +09:00")
    })
}

fn column_names(table: &Table) -> impl Iterator<Item = &str> + Clone {
    table.columns.iter().map(|column: &Column| column.name.as_str())
}

pub(super) fn find(table: &Table, name: &str) -> Option<usize> {
    names::find(name, column_names(table))
}

fn list(table: &Table, columns: impl Iterator<Item = usize>) -> String {
    columns.map(|at| format!("`{}`", table.columns[at].name)).collect::<Vec<_>>().join(", ")
}
