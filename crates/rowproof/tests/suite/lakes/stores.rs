//! Tables in S3, and in a REST catalog.

use std::path::Path;

use rowproof_testkit::{Answer, HttpProxy, Seaweed};

use super::{numbered, succeed, writer, written};
use crate::cli::{Outcome, Rowproof};

fn run(rowproof: &Rowproof, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = rowproof.command(arguments);
    Outcome::of(
        command.envs(Seaweed::shared().environment()).envs(variables.iter().copied()).spawn().unwrap(),
    )
}

#[test]
fn tables_are_read_from_s3() {
    let (rowproof, store) = (Rowproof::new(), Seaweed::shared());
    let tables =
        ["delta_checkpoint", "delta_partitions", "delta_vectors", "iceberg_sail_2", "iceberg_sail_3"];
    for table in tables {
        store.upload(Path::new(&written(&format!("lakes/{table}"))), &format!("lake/the lakes/{table}"));
    }
    run(&rowproof, &[&["compare", &written("rows"), "s3://lake/the lakes"][..], &tables].concat(), &[])
        .assert_exit(0);
    store.upload(Path::new(&written("cases/delta_vacuumed")), "lake/vacuumed");
    let rows = numbered(&rowproof, 0..10);
    run(&rowproof, &["compare", &rows, "s3://lake/vacuumed?version=0"], &[]).assert_exit(0);
    run(&rowproof, &["compare", &rows, "s3://lake/vacuumed?version=1"], &[])
        .assert_exit(2)
        .assert_mentions(&["is gone"]);
}

#[test]
fn a_catalog_s_namespaces_are_schemas_and_its_secrets_are_never_shown() {
    let (rowproof, store) = (Rowproof::new(), Seaweed::shared());
    store.table_bucket("tables");
    succeed(writer("catalog.py").args([&store.iceberg_endpoint(), "tables"]).envs(store.environment()));
    let rows = numbered(&rowproof, 0..10);
    let compare = |address: &str, variables: &[(&str, &str)]| {
        run(&rowproof, &["compare", &rows, address, "-v"], variables)
    };
    let direct = format!("iceberg+{}?prefix=tables", store.iceberg_endpoint());
    let (shop, old) = (format!("{direct}&namespace=shop"), format!("{direct}&namespace=old"));
    compare(&shop, &[]).assert_exit(0).assert_mentions(&["Iceberg snapshot"]);
    compare(&old, &[]).assert_exit(1);
    run(&rowproof, &["compare", &shop, &old], &[]).assert_exit(1);
    run(&rowproof, &["compare", &direct, &rows, "shop.t=t"], &[]).assert_exit(0);
    run(&rowproof, &["compare", &shop, "s3://tables/shop/t?metadata=newest"], &[])
        .assert_exit(2)
        .assert_mentions(&["the same table"]);

    // This catalog checks no signature, and its S3 does. So S3 serves the configuration, which leads on to the catalog.
    let uri = store.iceberg_endpoint();
    store.put(
        "lake/a/b/v1/config",
        format!(r#"{{"defaults": {{"prefix": "tables"}}, "overrides": {{"uri": "{uri}"}}}}"#),
    );
    let signed =
        format!("iceberg+{}/lake/a/b?warehouse=arn:a%20b/c&namespace=shop&sigv4=s3", store.s3_endpoint());
    compare(&signed, &[]).assert_exit(0);
    compare(&signed, &[("AWS_SECRET_ACCESS_KEY", "wrong")])
        .assert_exit(2)
        .assert_mentions(&["refused the login"]);

    // Nor has it tokens, so a proxy hands them out. The first has expired at once.
    let proxy = HttpProxy::to(uri.rsplit(':').next().unwrap().parse().unwrap());
    let (mut issued, keys) = (0, [Seaweed::KEY_ID.to_owned(), store.secret_key()]);
    proxy.answer(move |request| match () {
        () if request.starts_with("POST /v1/oauth/tokens") => {
            issued += 1;
            Answer::Own(200, "", format!(r#"{{"access_token": "hush{issued}", "token_type": "bearer"}}"#))
        }
        () if !request.contains("Bearer hush2") => Answer::Own(401, "", request.to_owned()),
        () if request.starts_with("GET /v1/config") => {
            let keys = format!(r#""s3.access-key-id": "{}", "s3.secret-access-key": "{}""#, keys[0], keys[1]);
            Answer::Own(
                200,
                "",
                format!(r#"{{"defaults": {{ {keys} }}, "overrides": {{"prefix": "tables"}}}}"#),
            )
        }
        () => Answer::Whole,
    });
    let host = proxy.endpoint().replace("http://", "");
    for (login, more, code) in
        [("me:hush", "", 0), (":hush2", "", 0), (":hush9", "", 2), (":hush2", "&keys=own", 2)]
    {
        let address = format!("iceberg+http://{login}@{host}?namespace=shop{more}");
        let outcome = compare(&address, &[("AWS_SECRET_ACCESS_KEY", "wrong")]);
        let shown = format!("{}{}", outcome.assert_exit(code).stdout, outcome.stderr);
        assert!(!shown.contains("hush") && !shown.contains(&store.secret_key()), "{shown}");
    }
    let stored =
        std::process::Command::new("grep").args(["-r", "hush[0-9@]"]).arg(rowproof.home()).output().unwrap();
    assert_eq!(stored.status.code(), Some(1));
}
