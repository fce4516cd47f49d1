use rowproof_engine::Scope;
use serde_json::json;

use super::{ALL, Content, Options, Spec};

/// The option alone, with an awkward value where it can have one.
fn example(spec: &Spec) -> Options {
    let word = (spec.form.words)().pop();
    let text = match (spec.form.content, spec.form.value_name) {
        (Content::Nothing, _) => None,
        _ if word.is_some() => word,
        (_, "N") => Some("7"),
        (_, "TIME") => Some("1m0.25s"),
        (_, "SIZE") => Some("3MiB"),
        (_, "KEY=VALUE") => Some("separator=;"),
        (_, "COLUMNS") => Some(r#"a," b,""c""#),
        (_, "COLUMN=UNIT") => Some(r#""a,b"=ms"#),
        (_, "COLUMN[=LIVE,DELETED]") => Some(r#""a=b"=on,off"#),
        (_, "KIND[:NAME]") => Some("index:a,b:c"),
        (_, "NAME") => Some("s.t"),
        _ => Some(r#""a=,b"=-1"#),
    };
    let mut options = Options::default();
    (spec.add)(&mut options, text.map(AsRef::as_ref)).unwrap();
    options
}

#[test]
fn every_option_comes_back_from_serde() {
    for spec in ALL {
        let options = example(spec);
        let json = serde_json::to_value(&options).unwrap();
        assert!(json.get(spec.key()).is_some(), "{json}");
        assert!(serde_json::from_value::<Options>(json).unwrap() == options, "{}", spec.key());
    }
}

/// Else a suggested repair would lack one of its comparison's filters or rules.
#[test]
fn every_option_of_a_table_reaches_its_scope_and_comes_back() {
    let scope_of = |options: &Options| {
        let mut scope = Scope::default();
        options.apply_to_scope(&mut scope);
        scope
    };
    for spec in ALL {
        let scope = scope_of(&example(spec));
        let has_effect = json!(scope) != json!(Scope::default());
        assert_eq!(has_effect, spec.is_for_tables(), "{}", spec.key());
        assert_eq!(json!(scope_of(&Options::of_scope(&scope))), json!(scope), "{}", spec.key());
    }
}

#[test]
fn a_wrong_key_or_value_is_named() {
    let error = |json| serde_json::from_value::<Options>(json).err().unwrap().to_string();
    assert!(error(json!({"thraeds": 2})).contains("did you mean `threads`"));
    assert!(error(json!({"threads": 0})).contains("from 1 to 256"));
    assert!(error(json!({"only": []})).contains("is empty"));
    assert!(Options { threads: Some(0), ..Options::default() }.check_values().is_err());
}
