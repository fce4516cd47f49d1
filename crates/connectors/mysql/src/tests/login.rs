use std::io::{Read as _, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::{fs, thread};

use rowproof_model::ErrorKind;
use rowproof_testkit::{Authority, Server};

use super::*;

/// Offers TLS with a certificate for `localhost` alone.
static SECURE: LazyLock<(Server, Authority)> = LazyLock::new(|| {
    let authority = Authority::generate();
    let builder =
        Server::mariadb().tls(&authority.server(&["localhost"])).setting("performance-schema", "ON");
    (builder.start(), authority)
});

fn encrypted(url: &str) -> Option<bool> {
    connect(url).server().unwrap().encrypted
}

#[test]
fn each_tls_mode_verifies_what_it_promises() {
    let (server, authority) = &*SECURE;
    let (by_number, by_name) = (server.url(), server.url().replace("127.0.0.1", "localhost"));
    let stranger = Authority::generate();
    let [ca, wrong_ca] =
        [authority, &stranger].map(|authority| authority.certificate().display().to_string());

    assert_eq!(encrypted(&by_number), Some(true));
    assert_eq!(encrypted(&format!("{by_number}?ssl-mode=DISABLED")), Some(false));
    assert_eq!(encrypted(&format!("{by_number}?ssl-mode=REQUIRED")), Some(true));
    assert_eq!(encrypted(&format!("{by_number}?ssl-mode=VERIFY_CA&ssl-ca={ca}")), Some(true));
    assert_eq!(encrypted(&format!("{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}")), Some(true));
    assert_fails(try_connect(&format!("{by_number}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}")), &["host name"]);
    assert_fails(try_connect(&format!("{by_name}?ssl-mode=VERIFY_CA&ssl-ca={wrong_ca}")), &["ssl-ca"]);
    assert_fails(try_connect(&format!("{by_name}?ssl-ca={wrong_ca}")), &["ssl-ca"]);
}

#[test]
fn a_client_certificate_is_presented() {
    let (server, authority) = &*SECURE;
    let scratch = Scratch::on(server);
    let user = scratch.create_user();
    scratch.execute(&format!("GRANT SELECT ON * TO {0}; ALTER USER {0} REQUIRE X509", user.name));
    let identity = authority.client(&user.name);
    let (certificate, key) = (identity.certificate.display(), identity.key.display());
    assert_eq!(encrypted(&format!("{}?ssl-cert={certificate}&ssl-key={key}", user.url)), Some(true));
    assert_fails(try_connect(&user.url), &["client certificate"]);
}

#[test]
fn every_authentication_plugin_works_with_and_without_tls() {
    let (server, _) = &*SECURE;
    let mut fixture = Fixture::on(Scratch::on(server), "");
    let methods: &[&str] = if fixture.is_mariadb() {
        fixture.execute("INSTALL SONAME 'auth_ed25519'");
        &["VIA mysql_native_password USING PASSWORD('?')", "VIA ed25519 USING PASSWORD('?')"]
    } else if fixture.is("MySQL", &[8]) {
        &["WITH caching_sha2_password BY '?'", "WITH sha256_password BY '?'"]
    } else {
        &["WITH mysql_native_password BY '?'", "WITH sha256_password BY '?'"]
    };
    let (user, port) = (fixture.scratch.create_user().name, server.port());
    let passwords = ["longer-than-the-nonce-of-twenty-bytes-é", ""];
    for (method, password) in methods.iter().flat_map(|method| passwords.map(|password| (method, password))) {
        // No client can log in to an ed25519 account that has no password.
        if password.is_empty() && method.contains("ed25519") {
            continue;
        }
        for mode in ["DISABLED", "REQUIRED"] {
            fixture.execute(&format!("ALTER USER {user} IDENTIFIED {}", method.replace('?', password)));
            let url = |password| {
                format!(
                    "mysql://{user}:{password}@127.0.0.1:{port}?ssl-mode={mode}&get-server-public-key=true"
                )
            };
            assert_fails(try_connect(&url("wrong")), &["denied"]);
            // The second login finds the password in the server's cache.
            for _ in 0..2 {
                let refusal = try_connect(&url(password)).err();
                assert_eq!(refusal, None, "{method}, {password:?}, {mode}");
            }
        }
    }
}

#[test]
fn a_unix_socket_reaches_the_same_tables() {
    let (server, _) = &*SECURE;
    let mut fixture = Fixture::on(Scratch::on(server), "CREATE TABLE t (id int)");
    let over_tcp = fixture.table("t");
    let (password, socket) = (&server.endpoint().password, server.folder().join("mysql.sock"));
    fixture.reconnect(&format!("mysql://root:{password}@/?socket={}", socket.display()));
    assert_eq!(fixture.connection.server().unwrap().encrypted, None);
    assert_eq!(fixture.table("t").identity, over_tcp.identity);
}

#[test]
fn connections_are_named() {
    let sql = "CREATE TABLE t (id int); INSERT INTO t VALUES (1)";
    let mut fixture = Fixture::on(Scratch::on(&SECURE.0), sql);
    let table = fixture.table("t");
    let filter = "(CONNECTION_ID(), 'program_name', 'rowproof') IN \
        (SELECT processlist_id, attr_name, attr_value FROM performance_schema.session_connect_attrs)";
    assert_eq!(
        shown(&fixture.read(&Read { filter: Some(filter), ..Read::new(&table, Output::Count) })),
        ["1"]
    );
}

#[test]
fn the_password_comes_from_the_url_then_the_option_file_then_the_environment() {
    let scratch = Scratch::new(Engine::MariaDb);
    let (user, endpoint) = (scratch.create_user(), scratch.endpoint());
    let log_in = |in_url: &str, in_file: &str, in_environment: &str| {
        let home = tempfile::tempdir().unwrap();
        let content =
            format!("\u{feff}[client]\r\nuser = {}\r\npassword = \"{in_file}\" # ours\r\n", user.name);
        fs::write(home.path().join(".my.cnf"), content).unwrap();
        let environment = Environment {
            home: Some(home.path().into()),
            password: Some(in_environment.into()),
            ..Environment::default()
        };
        open_in(&format!("mysql://:{in_url}@{}:{}", endpoint.host, endpoint.port), &environment)?.connect()
    };
    let (right, wrong) = (&*user.password, "hunter2");
    assert!(log_in(right, wrong, wrong).is_ok());
    assert!(log_in("", right, wrong).is_ok());
    assert!(log_in("", "", right).is_ok());
    let error = assert_fails(log_in(wrong, right, right), &["access denied", &user.name, "MYSQL_PWD"]);
    assert!(!format!("{error:?}").contains(wrong));
    assert_eq!(error.kind(), ErrorKind::Other);
}

#[test]
fn a_database_that_does_not_exist_is_named() {
    let scratch = Scratch::new(Engine::MariaDb);
    assert_fails(try_connect(&format!("{}_not", scratch.url())), &["_not", "database's name"]);
}

/// Connects to a listener that sends each of `packets`, waiting for an answer in between. Also returns all
/// that the listener was sent.
fn meet(packets: Vec<Vec<u8>>, parameters: &str) -> (Result<Box<dyn Connection>>, Vec<u8>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("mysql://u:hunter2@{}?{parameters}", listener.local_addr().unwrap());
    let serve = move |mut stream: TcpStream| {
        let (mut received, mut buffer) = (Vec::new(), [0; 8192]);
        for packet in packets {
            stream.write_all(&packet).unwrap();
            let count = stream.read(&mut buffer).unwrap_or(0);
            received.extend(&buffer[..count]);
        }
        // A client that leaves with unread bytes resets the connection.
        let _ = stream.read_to_end(&mut received);
        received
    };
    let server = thread::spawn(move || serve(listener.accept().unwrap().0));
    (try_connect(&url), server.join().unwrap())
}

fn packet(sequence: u8, payload: &[u8]) -> Vec<u8> {
    [&[payload.len() as u8, 0, 0, sequence], payload].concat()
}

fn greeting(offers_tls: bool) -> Vec<u8> {
    let capabilities = [0xFF, if offers_tls { 0xFF } else { 0xF7 }, 45, 2, 0, 0xFF, 0x01, 21];
    let parts: [&[u8]; 4] = [
        b"\x0a5.7.0\0\x01\0\0\0abcdefgh\0",
        &capabilities,
        &[0; 10],
        b"ijklmnopqrst\0mysql_native_password\0",
    ];
    packet(0, &parts.concat())
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_listener_that_stops_answering_times_out() {
    for packets in [vec![], vec![greeting(false)], vec![greeting(false), packet(2, &[0; 7])]] {
        let error = assert_fails(meet(packets, "connect-timeout=0.2").0, &["timed out"]);
        assert_eq!(error.kind(), ErrorKind::Disconnected);
    }
}

#[test]
fn another_protocol_is_recognised_at_once() {
    assert_fails(
        meet(vec![b"SSH-2.0-OpenSSH_9.2\r\n".to_vec()], "connect-timeout=0").0,
        &["greeting", "MySQL"],
    );
}

#[test]
fn tls_never_falls_back_to_plain_text() {
    let (result, received) = meet(vec![greeting(false)], "ssl-mode=REQUIRED");
    assert_fails(result, &["does not offer TLS"]);
    assert_eq!(received, b"");

    let (result, received) =
        meet(vec![greeting(true), b"this is no TLS record".to_vec()], "ssl-mode=PREFERRED");
    assert_fails(result, &["TLS"]);
    assert!(!holds(&received, b"mysql_native_password"));
}

#[test]
fn a_password_is_never_sent_in_clear_text_without_tls() {
    let (result, received) = meet(vec![greeting(false), packet(2, b"\xFEmysql_clear_password\0")], "");
    assert_fails(result, &["clear text", "ssl-mode"]);
    assert!(!holds(&received, b"hunter2"));
}

#[test]
fn without_tls_a_password_goes_under_no_key_that_the_server_chose_unless_asked() {
    let switch =
        |plugin: &str| packet(2, &[b"\xFE", plugin.as_bytes(), b"\0abcdefghijklmnopqrst\0"].concat());
    let demands = [
        (vec![greeting(false), switch("sha256_password")], packet(3, &[1])),
        (vec![greeting(false), switch("caching_sha2_password"), packet(4, &[1, 4])], packet(5, &[2])),
    ];
    for (packets, request_for_key) in demands {
        let (result, received) = meet(packets.clone(), "");
        assert_fails(result, &["without TLS", "server-public-key-path"]);
        assert!(!received.ends_with(&request_for_key));
        let refused = [packets, vec![packet(6, b"\xFF\x15\x04No")]].concat();
        assert!(meet(refused, "get-server-public-key=true").1.ends_with(&request_for_key));
    }
    let unasked = vec![greeting(false), switch("caching_sha2_password"), packet(4, b"\x01-----BEGIN")];
    assert_fails(meet(unasked, "").0, &["a login step"]);
}

fn gets_clear_text(authority: &Authority, parameters: &str) -> bool {
    gets_password(authority, "127.0.0.1", parameters, vec![packet(3, b"\xFEmysql_clear_password\0")])
}

/// Whether a server that makes each of `demands`, over TLS, gets the password.
fn gets_password(authority: &Authority, host: &str, parameters: &str, demands: Vec<Vec<u8>>) -> bool {
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};

    let identity = authority.server(&[host]);
    let chain = vec![CertificateDer::from_pem_file(&identity.certificate).unwrap()];
    #[allow(deprecated)] // The ring provider, as in `Tls::new`.
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(&identity.key).unwrap());
    let session = rustls::ServerConnection::new(config.unwrap().into()).unwrap();
    let listener = TcpListener::bind((host, 0)).unwrap();
    let url = format!("mysql://u:hunter2@{}?{parameters}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut plain, mut buffer) = (listener.accept().unwrap().0, [0; 8192]);
        plain.write_all(&greeting(true)).unwrap();
        plain.read_exact(&mut buffer[..36]).unwrap();
        let mut stream = rustls::StreamOwned::new(session, plain);
        let mut received = Vec::new();
        // The client speaks first.
        for demand in [Vec::new()].into_iter().chain(demands) {
            let Ok(count) = stream.write_all(&demand).and_then(|()| stream.read(&mut buffer)) else { break };
            received.extend(&buffer[..count]);
        }
        holds(&received, b"hunter2")
    });
    assert!(try_connect(&url).is_err());
    server.join().unwrap()
}

#[test]
fn clear_text_needs_a_verified_server_or_consent() {
    let authority = Authority::generate();
    for parameters in ["", "ssl-mode=REQUIRED", "enable-cleartext-plugin=false"] {
        assert!(!gets_clear_text(&authority, parameters), "{parameters}");
    }
    for parameters in
        ["enable-cleartext-plugin=true", &format!("ssl-ca={}", authority.certificate().display())]
    {
        assert!(gets_clear_text(&authority, parameters), "{parameters}");
    }
}

/// 127.0.0.2 stands for another machine.
#[test]
fn a_sha256_password_needs_a_verified_server_or_consent_unless_it_stays_on_this_machine() {
    let (own, stranger) = (Authority::generate(), Authority::generate());
    let switch =
        |plugin: &str| packet(3, &[b"\xFE", plugin.as_bytes(), b"\0abcdefghijklmnopqrst\0"].concat());
    let trusting = |mode: &str| format!("ssl-mode={mode}&ssl-ca={}", own.certificate().display());
    for demands in
        [vec![switch("sha256_password")], vec![switch("caching_sha2_password"), packet(5, &[1, 4])]]
    {
        assert!(gets_password(&stranger, "127.0.0.1", "", demands.clone()));
        for (server, parameters, is_sent) in [
            (&stranger, String::new(), false),
            (&stranger, "ssl-mode=REQUIRED".to_owned(), false),
            (&stranger, "get-server-public-key=true".to_owned(), true),
            (&stranger, trusting("VERIFY_CA"), false),
            (&stranger, trusting("VERIFY_IDENTITY"), false),
            (&own, trusting("VERIFY_IDENTITY"), true),
        ] {
            assert_eq!(
                gets_password(server, "127.0.0.2", &parameters, demands.clone()),
                is_sent,
                "{parameters}"
            );
        }
    }
}

#[test]
fn only_an_old_server_whose_tls_is_merely_preferred_is_tried_without_it() {
    let handshake_failure = [21, 3, 3, 0, 2, 2, 40];
    for (version, parameters, falls_back) in
        [(b'5', "", true), (b'5', "ssl-mode=REQUIRED", false), (b'8', "", false)]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, mut hello) = (listener.local_addr().unwrap(), greeting(true));
        hello[5] = version;
        let server = thread::spawn(move || {
            let (mut first, mut buffer) = (listener.accept().unwrap().0, [0; 8192]);
            first.write_all(&hello).unwrap();
            first.read_exact(&mut buffer[..37]).unwrap();
            first.write_all(&handshake_failure).unwrap();
            let mut second = listener.accept().unwrap().0;
            let count = second.write_all(&hello).and_then(|()| second.read(&mut buffer)).unwrap_or(0);
            holds(&buffer[..count], b"mysql_native_password")
        });
        assert_fails(try_connect(&format!("mysql://u:hunter2@{address}?{parameters}")), &["TLS"]);
        // Ends the wait for a second connection.
        drop(TcpStream::connect(address));
        assert_eq!(server.join().unwrap(), falls_back, "{version} {parameters}");
    }
}

#[test]
fn the_server_cannot_ask_for_a_local_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "the content").unwrap();
    let request = packet(1, &[b"\xFB", file.path().as_os_str().as_encoded_bytes()].concat());
    let (result, received) = meet(vec![greeting(false), packet(2, &[0; 7]), request], "");
    assert_fails(result, &["asked for a file"]);
    assert!(!holds(&received, b"the content"));
}

#[test]
fn a_password_goes_in_clear_text_over_a_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
    let server = thread::spawn(move || {
        let (mut stream, mut buffer) = (listener.accept().unwrap().0, [0; 8192]);
        [greeting(false), packet(2, b"\xFEmysql_clear_password\0")].map(|packet| {
            stream.write_all(&packet).unwrap();
            let count = stream.read(&mut buffer).unwrap();
            holds(&buffer[..count], b"hunter2")
        })
    });
    assert!(try_connect(&format!("mysql://u:hunter2@/?socket={}", path.display())).is_err());
    assert_eq!(server.join().unwrap(), [false, true]);
}
