//! Addresses, as users paste them and as reports show them.

use rowproof_testkit::{Engine, Scratch};

#[test]
fn no_password_is_shown_however_it_is_mistyped() {
    for address in [
        "host=a password = SECRET",
        "password=SECRET/a.csv",
        "hots=a password=SECRET.csv",
        "host=a password=two SECRET",
        "host=a password=two SECRET=b",
        "host=a password='SECRET",
        "host=a password SECRET user=b",
        "host=a PASSWORD=SECRET",
        "host=a;password=SECRET",
        "host=a,Pwd=SECRET",
        "user= password=SECRET",
        "dbname='host=a password = SECRET'",
        "dbname=postgres://me:SECRET@a/b",
        "host=a sslpassword=SECRET",
        "host=a oauth_client_secret=SECRET",
    ] {
        let shown = format!(
            "{:?} {} {} {:?}",
            crate::open(address).map(|database| database.address()),
            crate::without_password(address),
            crate::for_later(address),
            crate::agent::location(address)
        );
        assert!(!shown.contains("SECRET") && !crate::is_files(address), "{address} gave {shown}");
    }
}

#[test]
fn the_parameters_of_sqlalchemys_drivers_become_ours() {
    for (pasted, ours) in [
        ("mysql+pymysql://u:p@h/d?charset=utf8mb4", "mysql://u@h/d"),
        ("mysql://u:p@h/d?charset=latin1&connect_timeout=3", "mysql://u@h/d?connect-timeout=3"),
        (
            "mariadb+mariadbconnector://u@/d?unix_socket=/s&ssl=true",
            "mariadb://u@/d?socket=/s&ssl-mode=REQUIRED",
        ),
        ("mysql+pymysql://u@h?ssl_ca=ca", "mysql://u@h?ssl-ca=ca&ssl-mode=VERIFY_IDENTITY"),
        ("mysql+pymysql://u@h?ssl_ca=ca&ssl_check_hostname=false", "mysql://u@h?ssl-ca=ca"),
        ("mysql+mysqlconnector://u@h?ssl_verify_cert=True", "mysql://u@h?ssl-mode=VERIFY_IDENTITY"),
        ("mysql+mysqlconnector://u@h?ssl_disabled=True", "mysql://u@h?ssl-mode=DISABLED"),
        ("mysql+mysqldb://u@h?ssl_mode=REQUIRED", "mysql://u@h?ssl-mode=REQUIRED"),
        ("mysql+pymysql://u@h?passwd=p", rowproof_entry::UNREADABLE),
        ("mysql+pyodbc://u:p@source", rowproof_entry::UNREADABLE),
    ] {
        assert_eq!(crate::for_later(pasted), ours);
    }
}

#[test]
fn an_address_is_shown_without_its_login() {
    for engine in [Engine::Postgres, Engine::MariaDb] {
        let scratch = Scratch::new(engine);
        let (user, server) = (scratch.create_user(), scratch.endpoint());
        let address = crate::open(&user.url).unwrap().address();
        assert!(
            address.ends_with(&format!("://{}:{}/{}", server.host, server.port, scratch.name())),
            "{address}"
        );
    }
}

#[test]
fn an_address_reads_its_file_or_its_folders_tables_and_no_writer_may_replace_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    ["a.csv", "b.csv", "report.html"].iter().for_each(|name| std::fs::write(path(name), "id").unwrap());
    let reads = |address, file| crate::reads_file(path(address).to_str().unwrap(), &path(file));
    assert!(reads("a.csv", "./a.csv") && reads(".", "b.csv") && reads("*", "b.csv"));
    assert!(!reads("a.csv", "b.csv") && !reads(".", "report.html") && !reads(".", "absent.csv"));
}
