//! Addresses, and the secrets in them.

use crate::address::Address;
use crate::secrets::Secrets;
use crate::{CONNECTOR, check_for_agent};

#[test]
fn no_secret_is_shown_wherever_it_is_put() {
    for (address, kept) in [
        ("adbc:snowflake?username=me&password=SECRET", Some("adbc:snowflake?username=me")),
        ("adbc:snowflake?uri=me:SECRET@acme/db?role=r", Some("adbc:snowflake?uri=me@acme/db?role=r")),
        ("adbc:snowflake?uri=me@acme/db?token=SECRET", Some("adbc:snowflake?uri=me@acme/db")),
        ("adbc:x?adbc.snowflake.sql.client_option.jwt_private_key_pkcs8_value=SECRET", Some("adbc:x")),
        ("adbc:x?adbc.bigquery.sql.auth_credentials={\"k\":\"SECRET\"}&a=1", Some("adbc:x?a=1")),
        ("adbc:x?adbc.flight.sql.authorization_header=Bearer%20SECRET", Some("adbc:x")),
        ("adbc:x?uri=postgres://me:SE@CRET@h/d", Some("adbc:x?uri=postgres://me@h/d")),
        (
            "adbc:x?uri=postgres%3A//h/d%3Fa=1%26pass%2577ord=SECRET%26b=2",
            Some("adbc:x?uri=postgres%3A//h/d?a=1%26b=2"),
        ),
        ("adbc:x?env.password=NAME&password_option=t", Some("adbc:x?env.password=NAME&password_option=t")),
        ("adbc:x?call_header.database=d&call_header.x=SECRET", Some("adbc:x?call_header.database=d")),
        ("adbc:x?auth.pat=SECRET&uri=https://h/?sig=SECRET&compat=1", Some("adbc:x?uri=https://h/&compat=1")),
        ("adbc:x?uri=postgres://me:SECRET/x@h/d", None),
        ("adbc:x?uri=postgres://me:SECRET&x@h/d", None),
        ("adbc:x?uri=host=h password = SECRET", None),
        ("adbc:x?uri=server=h;Pwd=SECRET", None),
        ("adbc:x?password=a&SECRET", None),
        ("adbc:x?env.password=SECRET!", None),
        ("adbc:postgres://me:SECRET@h/d", None),
        ("adbc:x;password=SECRET", None),
        ("duckdb:md:shop?motherduck_token=SECRET", None),
    ] {
        assert_eq!((CONNECTOR.without_password)(address).ok().as_deref(), kept, "{address}");
        let shown = format!("{:?}", [CONNECTOR.location, CONNECTOR.for_later].map(|spell| spell(address)));
        assert!(!shown.contains("CRET"), "{shown}");
        if let Ok(parsed) = Address::parse(address) {
            assert!(
                !Secrets::new(&parsed.secrets()).hide(&format!("{:?}", parsed.options())).contains("CRET")
            );
            assert_eq!(Address::parse(&parsed.spelled()).unwrap().options(), parsed.options());
        }
    }
}

#[test]
fn what_would_change_values_is_refused() {
    for address in
        ["adbc:snowflake?adbc.snowflake.sql.client_option.use_high_precision=false", "adbc:sqlite?uri=a"]
    {
        assert!(Address::parse(address).is_err(), "{address}");
    }
}

#[test]
fn an_agent_loads_only_what_its_host_has_installed() {
    for address in
        ["adbc:/tmp/x.so", "adbc:x.toml", "adbc:%2Ftmp%2Fx", "adbc:c?entrypoint=abort", "adbc:x?env.uri=HOME"]
    {
        assert!(check_for_agent(address).is_err(), "{address}");
    }
    for address in ["adbc:snowflake?env.password=ADBC_WORD", "duckdb:/tmp/a.db", "postgres://h/d"] {
        assert_eq!(check_for_agent(address), Ok(()));
    }
}

/// Nothing is opened: an address is only taken apart, and spelled again for the store.
#[test]
fn fuzzed_addresses() {
    let samples = [
        "adbc:snowflake?uri=me:pw@acme/db?role=r&env.password=NAME",
        "adbc:./x.so?uri=postgres%3A//h/d%3Fa=1%26password=p&connect_timeout=5",
        "adbc:/home/me%40corp/a%3Ab%3Dc%3Bd%26e/x.so",
        "duckdb:a%20b.duckdb",
        "//tmp/a.duckdb",
    ];
    rowproof_testkit::fuzz::text(
        2000,
        &samples,
        "adbc: duckdb: // ? & = @ ; % %26 %00 %ff uri= password=",
        |text| {
            let Ok(address) = Address::parse(text) else { return false };
            Secrets::new(&address.secrets()).hide(&address.location());
            assert_eq!(Address::parse(&address.spelled()).unwrap().options(), address.options());
            true
        },
    );
}
