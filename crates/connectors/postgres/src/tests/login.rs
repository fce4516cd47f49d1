//! Addresses, passwords and TLS.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::LazyLock;

use rowproof_model::ErrorKind;
use rowproof_testkit::{Authority, Identity, Server, programs};

use super::*;
use crate::tests::open_in;

const PASSWORD: &str = "p@ss:w/rd\\\u{e9}";
const RULES: &str = "
    local all scram scram-sha-256
    host all scram 127.0.0.1/32 scram-sha-256
    host all hashed 127.0.0.1/32 md5
    host all clear 127.0.0.1/32 password
    hostssl all certified 127.0.0.1/32 cert
    hostssl all encrypted 127.0.0.1/32 trust
    hostnossl all unencrypted 127.0.0.1/32 trust";

/// Its certificate is for `localhost` alone.
static SECURED: LazyLock<(Server, Authority)> = LazyLock::new(|| {
    let authority = Authority::generate();
    let server = Server::postgres().tls(&authority.server(&["localhost"])).hba(RULES).start();
    server.endpoint().administer(&format!(
        "CREATE USER scram PASSWORD '{PASSWORD}'; CREATE USER clear PASSWORD '{PASSWORD}';
         CREATE USER certified; CREATE USER encrypted; CREATE USER unencrypted;
         SET password_encryption = md5; CREATE USER hashed PASSWORD '{PASSWORD}';
         CREATE VIEW long AS SELECT generate_series(1, 100000) AS id; GRANT SELECT ON long TO PUBLIC;"
    ));
    (server, authority)
});

fn url(login: &str, parameters: &str) -> String {
    format!("postgres://{login}@localhost:{}/postgres?{parameters}", SECURED.0.port())
}

fn is_encrypted(url: &str) -> Result<Option<bool>> {
    Ok(connect_in(url, &[("PGPASSWORD", PASSWORD)])?.server()?.encrypted)
}

#[test]
fn every_kind_of_password_login_works_and_refuses_a_wrong_password() {
    for user in ["scram", "hashed", "clear"] {
        assert_eq!(is_encrypted(&url(user, "sslmode=disable")), Ok(Some(false)));
        let error = assert_fails(
            is_encrypted(&url(&format!("{user}:mistake"), "")),
            "check the user, and the password",
        );
        assert!(error.kind() == ErrorKind::Other && !format!("{error:?}").contains("mistake"));
        assert_fails(connect_in(&url(user, ""), &[]), "none was given");
    }
    assert_fails(is_encrypted(&url("scram", "dbname=absent")), "check the database name");
}

#[test]
fn a_password_comes_from_each_of_libpqs_places() {
    let home = tempfile::tempdir().unwrap();
    let (file, port) = (home.path().join(".pgpass"), SECURED.0.port());
    let (home_path, path) = (home.path().to_str().unwrap(), file.to_str().unwrap());
    let escaped = PASSWORD.replace('\\', "\\\\").replace(':', "\\:");
    std::fs::write(
        &file,
        format!("localhost:1:*:scram:wrong\r\nlocalhost:{port}:postgres:scram:{escaped}\r\n"),
    )
    .unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    assert_fails(connect_in(&url("scram", ""), &[("HOME", home_path)]), "chmod 600");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    let service =
        format!("[other]\nport=1\n[shop]\nhost=localhost\nport={port}\nuser=clear\npassword={PASSWORD}\n");
    std::fs::write(home.path().join(".pg_service.conf"), service).unwrap();

    for (url, variable) in [
        (url(&format!("scram:{PASSWORD}"), ""), ("PGPASSWORD", "loses to the URL")),
        (url("scram", "password=p%40ss:w/rd%5C%C3%A9"), ("PGPASSWORD", "loses to the URL")),
        (url("scram", ""), ("HOME", home_path)),
        (url("scram", ""), ("PGPASSFILE", path)),
        (url("scram", &format!("passfile={path}")), ("PGPASSWORD", "")),
        ("postgres:///postgres?service=shop".to_owned(), ("HOME", home_path)),
    ] {
        assert_eq!(connect_in(&url, &[variable]).map(drop), Ok(()), "{url} with {variable:?}");
    }
}

#[test]
fn the_environment_can_name_a_unix_socket() {
    let (folder, port) = (SECURED.0.folder().to_str().unwrap(), SECURED.0.port().to_string());
    let variables = [
        ("PGHOST", folder),
        ("PGPORT", &port),
        ("PGUSER", "scram"),
        ("PGDATABASE", "postgres"),
        ("PGPASSWORD", PASSWORD),
    ];
    let server = connect_in("postgresql://", &variables).unwrap().server().unwrap();
    assert_eq!((server.encrypted, server.default_schema.as_deref()), (None, Some("public")));
    assert!(server.product.starts_with("PostgreSQL 1"));
}

#[test]
fn verification_needs_the_right_authority_and_host_name() {
    let stranger = Authority::generate();
    let (ours, theirs) = (SECURED.1.certificate(), stranger.certificate());
    let attempt = |mode, authority: &std::path::Path, host| {
        let parameters =
            format!("sslmode={mode}&sslrootcert={}&host={host}&hostaddr=127.0.0.1", authority.display());
        is_encrypted(&url("scram", &parameters))
    };
    assert_eq!(attempt("verify-full", &ours, "localhost"), Ok(Some(true)));
    assert_eq!(attempt("verify-ca", &ours, "127.0.0.1"), Ok(Some(true)));
    assert_fails(attempt("verify-full", &ours, "127.0.0.1"), "host name");
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        assert_fails(attempt(mode, &theirs, "localhost"), "the CA that signed");
    }
    assert_fails(is_encrypted(&url("scram", "sslmode=verify-full")), "the CA that signed");
    assert_fails(is_encrypted(&url("scram", "sslmode=verify-ca")), "sslrootcert");
    assert_fails(attempt("verify-ca", "/no/such/file".as_ref(), "localhost"), "/no/such/file");
}

#[test]
fn a_client_certificate_logs_in() {
    let identity = SECURED.1.client("certified");
    let parameters = format!("sslcert={}&sslkey={}", identity.certificate.display(), identity.key.display());
    let connection = &mut *connect(&url("certified", &parameters));
    let table = describe(connection, "long");
    assert_eq!(lines(connection, &first_column(&table)).len(), 100_000);
    assert_fails(is_encrypted(&url("certified", "")), "client certificate");
}

#[test]
fn encryption_is_never_dropped_in_silence() {
    assert_eq!(is_encrypted(&url("scram", "")), Ok(Some(true)));
    assert_eq!(is_encrypted(&url("scram", "sslmode=allow")), Ok(Some(false)));
    assert_eq!(is_encrypted(&url("encrypted", "sslmode=allow")), Ok(Some(true)));
    assert_fails(is_encrypted(&url("unencrypted", "sslmode=prefer")), "sslmode");

    let plain = Server::pgbouncer(SECURED.0.endpoint()).start();
    let url = plain.endpoint().url_of("postgres");
    assert_eq!(is_encrypted(&url), Ok(Some(false)));
    assert_fails(is_encrypted(&format!("{url}?sslmode=require")), "does not offer TLS");
    let refused = assert_fails(is_encrypted(&format!("{url}?password=mistake")), "the password");
    assert_eq!(refused.kind(), ErrorKind::Other);
}

#[test]
fn channel_binding_can_be_required() {
    assert_eq!(is_encrypted(&url("scram", "channel_binding=require")), Ok(Some(true)));
    assert_fails(is_encrypted(&url("scram", "channel_binding=require&sslmode=disable")), "channel binding");
    assert_fails(is_encrypted(&url("clear", "channel_binding=require")), "channel binding");
}

#[test]
fn a_host_that_never_answers_times_out_and_the_next_is_tried() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = silent.local_addr().unwrap();
    let error = assert_fails(is_encrypted(&format!("postgres://u@{silent}?connect_timeout=1")), "timed out");
    assert_eq!(error.kind(), ErrorKind::Disconnected);
    let both =
        format!("postgres://encrypted@{silent},localhost:{}/postgres?connect_timeout=2", SECURED.0.port());
    assert_eq!(is_encrypted(&both), Ok(Some(true)));
}

#[test]
fn a_bad_parameter_is_refused_before_connecting() {
    let open = |url: &str| open_in(url, &|_| None);
    for (parameter, words) in [
        ("sslmod=require", "`sslmod`"),
        ("sslmode=on", "verify-full"),
        ("connect_timeout=soon", "seconds"),
        ("sslcrl=list.pem", "not supported"),
        ("sslrootcert=system&sslmode=require", "verify-full"),
        ("host=a,b,c&port=1,2", "differ in length"),
    ] {
        assert_fails(open(&format!("postgres://u@h/d?{parameter}")), words);
    }
    assert_eq!(
        open("postgresql://u:p@db1:5432/shop?sslmode=require").unwrap().address(),
        "postgres://db1/shop"
    );
    assert_eq!(open("postgres://u@[::1]:1?dbname=shop").unwrap().address(), "postgres://[::1]:1/shop");
}

/// The two recipes of PostgreSQL's manual, which give a certificate only a common name.
#[test]
fn self_signed_and_version_1_certificates_work_as_far_as_they_can_be_verified() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |words: &str| {
        let mut command = Command::new(programs::find(&["openssl"]).unwrap());
        assert!(command.current_dir(&folder).args(words.split(' ')).output().unwrap().status.success());
    };
    std::fs::write(folder.path().join("config"), "[req]\ndistinguished_name=name\n[name]\n").unwrap();
    let request = "req -new -config config -subj /CN=localhost";
    openssl(&format!("{request} -x509 -addext basicConstraints=CA:TRUE -nodes -keyout key -out own.crt"));
    openssl(&format!("{request} -key key -out request"));
    openssl("x509 -req -in request -signkey key -out old.crt");

    let [own, old] = ["own.crt", "old.crt"].map(|name| folder.path().join(name));
    for (certificate, protocol) in [(&own, "tlsv1.3"), (&old, "tlsv1.3"), (&old, "tlsv1.2")] {
        let identity = Identity {
            certificate: certificate.clone(),
            key: folder.path().join("key"),
            authority: own.clone(),
        };
        let server = Server::pgbouncer(SECURED.0.endpoint())
            .tls(&identity)
            .setting("client_tls_protocols", protocol)
            .start();
        let url = format!("{}?sslmode=require", server.endpoint().url_of("postgres"));
        assert_eq!(is_encrypted(&url), Ok(Some(true)));
        if certificate == &own {
            let verified = format!("{url}&sslmode=verify-full&sslrootcert={}", own.display());
            assert_eq!(is_encrypted(&format!("{verified}&host=localhost")), Ok(Some(true)));
            assert_fails(is_encrypted(&verified), "host name");
            assert_fails(
                is_encrypted(&format!("{verified}&sslrootcert={}", SECURED.1.certificate().display())),
                "CA",
            );
        }
    }
}

#[test]
fn libpqs_rarer_demands_for_tls_are_not_dropped() {
    let connect = |parameters, variable| connect_in(&url("unencrypted", parameters), &[variable])?.server();
    let required = ("PGREQUIRESSL", "1");
    assert_eq!(connect("sslmode=disable", required).unwrap().encrypted, Some(false));
    let config =
        crate::Config::resolve("postgres://me@db", &|name| (name == required.0).then(|| "1".to_owned()));
    assert!(config.unwrap().encryption == crate::config::Encryption::Always);
    let name_of_protocol = "(SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid())";
    for (bound, version) in [("min", "TLSv1.3"), ("max", "TLSv1.2")] {
        let mut connection =
            super::connect(&url("encrypted", &format!("ssl_{bound}_protocol_version={version}")));
        let (table, filter) =
            (describe(&mut *connection, "long"), format!("id = 1 AND {name_of_protocol} = '{version}'"));
        assert_eq!(
            lines(&mut *connection, &Read { filter: Some(&filter), ..Read::new(&table, Output::Count) }),
            ["1"]
        );
    }
    assert_fails(connect("ssl_max_protocol_version=TLSv1.1", required), "no version");
    assert_fails(connect("sslnegotiation=direct&sslmode=prefer", required), "needs TLS");
}

#[test]
fn require_auth_limits_the_logins() {
    let logins =
        [("scram", "scram-sha-256"), ("hashed", "md5"), ("clear", "password"), ("encrypted", "none")];
    for (user, login) in logins {
        assert_eq!(is_encrypted(&url(user, &format!("require_auth=gss,{login}"))), Ok(Some(true)));
        assert_eq!(is_encrypted(&url(user, "require_auth=!gss")), Ok(Some(true)));
        assert_fails(is_encrypted(&url(user, &format!("require_auth=!{login}"))), "does not allow");
        assert_fails(is_encrypted(&url(user, "require_auth=gss")), "does not allow");
    }
    assert_fails(is_encrypted(&url("scram", "require_auth=md5,!none")), "not a list");
}

/// 127.0.0.2 stands for another machine. Its listener passes everything on to the real server.
#[test]
fn a_plain_password_leaves_this_machine_only_for_a_verified_server_or_with_consent() {
    let listener = TcpListener::bind("127.0.0.2:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = std::net::TcpStream::connect(("127.0.0.1", SECURED.0.port())).unwrap();
            for [from, to] in [[&client, &server], [&server, &client]] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let log_in = |user, parameters: &str| {
        is_encrypted(&format!("postgres://{user}@127.0.0.2:{port}/postgres?{parameters}"))
    };
    for parameters in ["", "sslmode=disable", "sslmode=require", "require_auth=!md5"] {
        assert_fails(log_in("clear", parameters), "clear text");
        assert!(log_in("scram", parameters).is_ok());
    }
    let verified = format!("sslmode=verify-ca&sslrootcert={}", SECURED.1.certificate().display());
    for parameters in ["require_auth=password", &verified] {
        assert_eq!(log_in("clear", parameters), Ok(Some(true)));
    }
}

#[test]
fn what_suits_psql_or_sqlalchemy_connects() {
    let (folder, port) = (tempfile::tempdir().unwrap(), SECURED.0.port());
    let services = folder.path().join("services");
    let tuning =
        "keepalives=1 keepalives_idle=30 client_encoding=LATIN1 tcp_user_timeout=9 sslsni=0 gssdelegation=0";
    std::fs::write(
        &services,
        format!("[shop] # ours\nhost=localhost\nport={port}\n{}", tuning.replace(' ', "\n")),
    )
    .unwrap();
    for address in [
        url("scram", &tuning.replace(' ', "&")),
        url("scram", "ssl=require").replace("postgres:", "postgresql+asyncpg:"),
        format!("postgresql+psycopg2://scram@/postgres?host=localhost:{port}&host=localhost:{port}"),
        format!("host=localhost port={port} user=scram dbname=postgres requiressl=1 {tuning}"),
        format!("service=shop servicefile='{}' user=scram dbname=postgres", services.display()),
    ] {
        assert_eq!(is_encrypted(&address), Ok(Some(true)), "{address}");
        assert_eq!(
            is_encrypted(&(crate::CONNECTOR.for_later)(&address).unwrap()),
            Ok(Some(true)),
            "{address}"
        );
    }
}
