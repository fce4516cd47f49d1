use crate::Location;

#[test]
fn a_url_is_shown_as_given_and_equals_its_other_spellings() {
    let parse = |url: &str| Location::parse(url).unwrap();
    let table = parse("s3a://lake/a%20b/day=1/");
    assert_eq!(table.to_string(), "s3a://lake/a%20b/day=1");
    assert_eq!((table.name(), table.join("x/y").below(&table)), ("day=1".to_owned(), "x/y".to_owned()));
    assert_eq!(table, parse("S3://audit@lake/a%20b/day=1"));
    assert_ne!(table, parse("gs://lake/a%20b/day=1"));
    assert_eq!(std::iter::successors(Some(table.clone()), Location::parent).last().unwrap().name(), "lake");
    assert_eq!(parse("abfss://c@one.dfs.core.windows.net/t"), parse("az://c@one/t"));
    assert_ne!(parse("az://c@one/t"), parse("az://c@two/t"));
    assert_eq!(table.locate("file:/data/t").unwrap(), parse("/data/t"));
    assert!(table.locate("hdfs://host/t").unwrap_err().to_string().contains("hdfs://"));
}

#[test]
fn a_url_that_may_hold_a_secret_is_refused_and_not_repeated() {
    let urls = "s3://id:hunter2@lake/t s3://id:hun/ter2@lake/t az://c/t?sig=hunter2 gs://hunter2@lake/t s3:// \
                abfss://c@hunter2.dfs.example.com/t";
    for url in urls.split(' ') {
        let error = Location::parse(url).unwrap_err();
        assert!(!format!("{error:?}").contains("ter2") && error.help().is_some(), "{url}");
    }
}

#[cfg(not(feature = "cloud"))]
#[test]
fn a_build_without_the_clouds_names_its_feature() {
    let error = Location::parse("s3://lake/t").unwrap().exists().unwrap_err();
    assert!(error.help().unwrap().contains("--features cloud"));
}
