//! `--format junit`: a test case for each table. Only an identical one passes.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use rowproof_model::{Error, TableResult, Verdict, counted};

use super::{Run, evidence, structure_lines, tally};
use crate::text::structure::OTHER_OBJECTS;
use crate::text::{Sample, proof_lines, visible};

/// Its texts have been through `visible`, which leaves no character that XML forbids.
struct Case {
    name: String,
    verdict: Verdict,
    message: String,
    evidence: String,
}

pub(super) fn write(out: &mut dyn Write, run: Run<'_>, samples: &BTreeMap<usize, Sample>) -> io::Result<()> {
    let tables =
        run.result.tables.iter().map(|table| of_table(run, table, samples.get(&table.subject.number)));
    let cases: Vec<Case> = tables.chain(of_other_objects(run)).chain(of_run(run)).collect();
    let count = |wanted: Option<&str>| cases.iter().filter(|case| element(case.verdict) == wanted).count();
    let totals = [
        ("tests", cases.len().to_string()),
        ("failures", count(Some("failure")).to_string()),
        ("errors", count(Some("error")).to_string()),
        ("time", format!("{:.3}", run.result.elapsed.as_secs_f64())),
    ];
    let totals = || totals.iter().map(|(name, value)| (*name, value.as_str()));
    let suite = visible(&format!("{} → {}", run.start.addresses.source, run.start.addresses.target));
    let mut xml = Writer::new_with_indent(&mut *out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root =
        xml.create_element("testsuites").with_attribute(("name", "rowproof")).with_attributes(totals());
    root.write_inner_content(|xml| {
        let suite =
            xml.create_element("testsuite").with_attribute(("name", &*suite)).with_attributes(totals());
        suite.write_inner_content(|xml| write_suite(xml, run, &cases)).map(drop)
    })?;
    writeln!(out)
}

fn write_suite<W: Write>(xml: &mut Writer<W>, run: Run<'_>, cases: &[Case]) -> io::Result<()> {
    xml.create_element("properties").write_inner_content(|xml| {
        let facts = run.facts().map(|(name, value)| (name.to_lowercase(), value));
        facts.iter().chain(&crate::audit::facts(&run.result.audit)).try_for_each(|(name, value)| {
            let attributes = [("name", &*visible(name)), ("value", &*visible(value))];
            xml.create_element("property").with_attributes(attributes).write_empty().map(drop)
        })
    })?;
    let class = format!("rowproof.{}", run.start.mode);
    for case in cases {
        let test =
            xml.create_element("testcase").with_attributes([("name", &*case.name), ("classname", &*class)]);
        test.write_inner_content(|xml| {
            let outcome = match element(case.verdict) {
                Some(name) => (xml.create_element(name))
                    .with_attributes([("type", case.verdict.word()), ("message", &*case.message)]),
                None => xml.create_element("system-out"),
            };
            outcome
                .write_text_content(BytesText::new(&format!("{}\n{}", case.message, case.evidence)))
                .map(drop)
        })?;
    }
    let caveats = proof_lines(run.result).into_iter().chain(run.not_compared());
    let caveats: String = caveats.map(|line| line + "\n").collect();
    let summary =
        format!("{}.\n{caveats}{}", visible(&run.sentence()), evidence(&[], None, &run.result.notes));
    xml.create_element("system-out").write_text_content(BytesText::new(&summary)).map(drop)
}

/// An inconclusive table is not `skipped`, which CI systems show as a pass.
fn element(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Identical => None,
        Verdict::Inconclusive | Verdict::Different => Some("failure"),
        Verdict::Failed => Some("error"),
    }
}

fn of_table(run: Run<'_>, table: &TableResult, sample: Option<&Sample>) -> Case {
    let message = table.errors.first().map(Error::to_string).or_else(|| tally(table));
    Case {
        name: visible(table.subject.name()),
        verdict: table.verdict,
        message: visible(message.as_deref().unwrap_or(run.verdict_of(table))),
        evidence: structure_lines(table.mismatches()) + &run.evidence_of(table, sample),
    }
}

fn of_other_objects(run: Run<'_>) -> Option<Case> {
    let mismatches = &run.result.mismatches;
    (!mismatches.is_empty()).then(|| Case {
        name: format!("({OTHER_OBJECTS})"),
        verdict: Verdict::Different,
        message: counted(mismatches.len() as u64, "difference"),
        evidence: structure_lines(mismatches),
    })
}

/// A run can fail although every table that it reached is identical.
fn of_run(run: Run<'_>) -> Option<Case> {
    let result = run.result;
    let others = (!result.mismatches.is_empty()).then_some(Verdict::Different);
    let worst = result.tables.iter().map(|table| table.verdict).chain(others).max();
    (worst < Some(result.verdict) || !result.errors.is_empty()).then(|| Case {
        name: "(the run)".to_owned(),
        verdict: result.verdict,
        message: visible(&run.sentence()),
        evidence: evidence(&result.errors, None, &[]),
    })
}
