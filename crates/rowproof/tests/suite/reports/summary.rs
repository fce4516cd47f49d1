//! `--summary`.

use std::fs;

use rowproof_testkit::Engine::Sqlite;
use serde_json::Value;

use crate::cli::Rowproof;
use crate::fixtures::drifted;

#[test]
fn a_summary_is_the_report_without_its_rows() {
    let ((source, target), rowproof) = (drifted(Sqlite, Sqlite, 20), Rowproof::new());
    let document = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let printed = rowproof.between("compare", &source, &target, &["--format=json", "--summary"]);
    let summary = document(&printed.assert_exit(1).stdout);
    let mut whole = document(&rowproof.run(&["show", "--format=json"]).stdout);
    assert_eq!(whole.as_object_mut().unwrap().remove("differences").unwrap().as_array().unwrap().len(), 3);
    assert_eq!(summary, whole);
    assert_eq!(document(&rowproof.run(&["show", "--format=json", "--summary"]).stdout), summary);

    let job = rowproof.home().join("job.toml");
    let settings = "[defaults]\nsummary = true\noutput = 'report.json'";
    fs::write(&job, format!("source = '{}'\ntarget = '{}'\n{settings}", source.url(), target.url())).unwrap();
    let run = rowproof.run(&["run", job.to_str().unwrap()]);
    assert!(!run.assert_exit(1).stdout.contains("id=2"), "{}", run.stdout);
    let file = document(&fs::read_to_string(job.with_file_name("report.json")).unwrap());
    assert_eq!((&file["tables"], file.get("differences")), (&summary["tables"], None));

    for (verb, kind) in [("compare", "table"), ("repair", "repair")] {
        let lines = rowproof.between(verb, &source, &target, &["--format=jsonl", "--summary"]);
        assert_eq!(lines.assert_exit(1).assert_differences(&[]).records(kind).len(), 1);
    }
    let csv = rowproof.between("compare", &source, &target, &["--format=csv", "--summary"]);
    csv.assert_exit(2).assert_mentions(&["--summary would leave nothing"]);
}
