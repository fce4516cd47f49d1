//! A run's page, a table's and a row's, as a person uses them on each engine.

use rowproof_testkit::{Engine, Scratch};
use serde_json::json;

use super::Served;
use super::browser::logged_in;
use super::webdriver::{Browser, ENTER};
use crate::fixtures::{database, numbers};

/// Of the 200 `orders`, the target lacks 10, has cut the note of 120, and has changed `memo` and `doc` in one.
fn shop(source: Engine, target: Engine) -> (Scratch, Scratch) {
    let tables = |engine: Engine| {
        let (time, json) = match engine {
            Engine::Postgres => ("timestamp", "jsonb"),
            Engine::Sqlite => ("timestamp", "text"),
            _ => ("datetime", "json"),
        };
        let filler = "same ".repeat(120);
        format!(
            r#"CREATE TABLE alike (id integer PRIMARY KEY); CREATE TABLE equal (id integer PRIMARY KEY);
               CREATE TABLE orders (region varchar(20), id integer, note varchar(40), memo text, doc {json},
                 a integer, b integer, c integer, far integer, PRIMARY KEY (region, id));
               INSERT INTO orders SELECT 'O''Hare, IL', n, 'a note of some length', '1 {filler}x {filler}.',
                 '{{"z": 1, "a": [1, 2]}}', 1, 2, 3, 4711 FROM {};
               CREATE TABLE visits (seen {time} PRIMARY KEY);"#,
            numbers(200)
        )
    };
    let more =
        "CREATE TABLE zones (id integer PRIMARY KEY); INSERT INTO visits VALUES ('2024-03-01 18:00:00');
                CREATE INDEX by_far ON orders (far);";
    let drift = r#"DELETE FROM orders WHERE id >= 190; UPDATE orders SET note = 'a note of' WHERE id < 120;
        UPDATE orders SET note = 'other' WHERE id = 150;
        UPDATE orders SET memo = replace(replace(memo, '1', '2'), 'x', 'y'), doc = '{"a": [1, 3], "z": 1}' WHERE id = 160;"#;
    (database(source, &(tables(source) + more)), database(target, &(tables(target) + drift)))
}

/// The tables on a run's page, without their schema.
fn listed(browser: &Browser) -> Vec<String> {
    browser.texts("#tables tbody th").iter().map(|name| name.replace("public.", "")).collect()
}

fn search(browser: &Browser, table: &str, key: &str) {
    browser.open(table);
    browser.click("//input[@name='key']");
    browser.press(&format!("{key}{ENTER}"));
    browser.find("//a[.='Clear']");
}

fn assert_fits_the_screen(browser: &Browser) {
    assert_eq!(browser.value("document.documentElement.scrollWidth <= 390"), true);
}

/// Gives the address of the page of `orders`.
fn walk_through(browser: &Browser, run: &str) -> String {
    browser.open(run);
    assert_eq!(listed(browser), ["zones", "orders", "visits", "alike", "equal"]);
    assert_eq!(browser.texts("#tables .badge")[0], "missing from the target");
    assert!(
        browser.texts("#structure td").iter().any(|text| text.contains(" INDEX ") && text.ends_with(");"))
    );
    assert_fits_the_screen(browser);
    let left = |cell: &str| browser.value(&format!("document.querySelector('#audit {cell}').offsetLeft"));
    assert_eq!(left("thead th:last-child"), left("tbody td + td"), "`target` stands over its own column");
    let visits = browser.value("document.querySelectorAll('#tables tbody th a')[2].href");

    browser.click("//section[@id='causes']//a[.='cut to 9 characters']");
    browser.find("//span[.='1 to 50 of those that match']");
    let orders = browser.value("location.origin + location.pathname").as_str().unwrap().to_owned();
    assert_eq!(browser.texts("#kinds > *"), ["missing 10", "extra 0", "changed 122"]);
    assert_eq!(browser.texts("#columns a"), ["note 121", "memo 1", "doc 1"]);
    assert!(
        browser.texts("#structure td").iter().any(|text| text.contains(" INDEX ") && text.ends_with(");"))
    );
    let first = browser.texts(".key:has(a)");
    for (link, place) in
        [("Next", "51 to 100"), ("Next", "101 to 120"), ("Previous", "51 to 100"), ("Previous", "1 to 50")]
    {
        browser.click(&format!("//a[.='{link} page']"));
        browser.find(&format!("//span[.='{place} of those that match']"));
    }
    assert_eq!(
        (browser.texts(".key:has(a)"), browser.texts(".pager a")),
        (first, vec!["Next page".to_owned()])
    );

    browser.click("//dd[@id='columns']/a[code='memo']");
    browser.find("//span[.='1 to 1 of those that match']");
    assert_eq!(browser.texts(".differs td:last-child mark")[..2], ["2", "y"]);
    assert!(!browser.texts("#rows td").contains(&"4711".to_owned()));
    assert_fits_the_screen(browser);
    let key = browser.texts(".key a").remove(0);
    browser.click("//tr[@class='key']//a");
    browser.find("//tr[th='far']/td[.='4711']");
    let lengths = Vec::from_iter(browser.texts(".differs td:last-child").iter().map(String::len));
    assert!(lengths[0] < 200 && lengths[1] > 1200, "an excerpt, and then the whole value: {lengths:?}");
    assert_fits_the_screen(browser);

    for typed in [key.as_str(), "160"] {
        search(browser, &orders, typed);
        assert_eq!(browser.texts(".key a"), [key.as_str()], "{typed}");
    }
    search(browser, visits.as_str().unwrap(), "2024-03-01 18:00");
    assert_eq!(browser.texts(".key a").len(), 1);
    orders
}

#[test]
fn a_difference_is_reached_by_its_cause_its_column_and_its_key_on_a_phone() {
    let pairs = [shop(Engine::Postgres, Engine::MariaDb), shop(Engine::Sqlite, Engine::Sqlite)];
    let mut served = Served::new();
    served.start(&[]);
    let browser = logged_in(&served);
    let phone = json!({ "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false });
    let emulate = |command: &str, params| {
        browser.post("/goog/cdp/execute", &json!({ "cmd": format!("Emulation.{command}"), "params": params }))
    };
    emulate("setDeviceMetricsOverride", phone);
    let compare = |(source, target): &(Scratch, Scratch), flags: &[&str]| {
        let outcome = served.rowproof.compare(source, target, flags);
        format!("/runs/{}", outcome.assert_exit(1).records("run")[0]["id"].as_str().unwrap())
    };
    let address = |path: &str| format!("{}{path}", served.url);
    walk_through(&browser, &address(&compare(&pairs[1], &["--structure"])));
    let run = compare(&pairs[0], &["--structure"]);
    let orders = walk_through(&browser, &address(&run));

    browser.open(&format!("{orders}?key=160"));
    assert_eq!(browser.texts(".differs td:last-child mark"), ["2", "y", "3"]);
    for (query, answer) in [
        ("key=170", "No difference has this key"),
        ("key=O'Hare, IL,160&kind=missing", "the other filters leave it out"),
    ] {
        browser.open(&format!("{orders}?{query}"));
        assert!(browser.texts("#answer")[0].contains(answer), "{query}");
    }
    let api = format!("/api/v1{}/differences", orders.strip_prefix(&served.url).unwrap());
    for (query, count) in [
        ("cause=truncated&limit=999", 120),
        ("cause=unexplained&column=note", 1),
        ("cause=case", 0),
        ("like=160", 1),
    ] {
        assert_eq!(
            served.json(&format!("{api}?{query}"))["differences"].as_array().unwrap().len(),
            count,
            "{query}"
        );
    }

    for flag in ["--max-stored=5", "--max-differences=5", "--redact", "--mode=keys"] {
        browser.open(&address(&format!("{}/tables/0?key=160", compare(&pairs[1], &["orders", flag]))));
        assert!(browser.texts("#answer")[0].starts_with("Whether this row differs is not known"), "{flag}");
        if flag == "--redact" {
            let table = browser.value("location.origin + location.pathname").as_str().unwrap().to_owned();
            let found = |key: &str| {
                browser.open(&format!("{table}?key={key}"));
                browser.texts(".key a")
            };
            let first = found("").remove(0);
            assert_eq!(found(&first.rsplit_once('#').unwrap().1[..16]), [first]);
            assert!(found("1").is_empty(), "a hash that has this digit is another row's");
        }
        if flag.starts_with("--max-differences") {
            let kinds = ["missing not counted", "extra not counted", "changed at least 5"];
            assert_eq!(browser.texts("#kinds > *"), kinds);
            assert!(served.request("GET", "/runs").1.contains("at least 5 differences"));
        }
    }

    // Its lines are long, since they name lost tables too.
    browser.open(&address("/runs"));
    assert_fits_the_screen(&browser);

    // By the keyboard alone, and with no script.
    emulate("setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&address(&run));
    browser.tab_to("[name=show]");
    browser.press("ne");
    browser.tab_to("[name=sort]");
    browser.press("n");
    browser.tab_to(".listing button");
    browser.press(&ENTER.to_string());
    browser.find("//p[starts-with(., 'Showing 3 of 5 tables.')]");
    assert_eq!(listed(&browser), ["orders", "visits", "zones"]);
}

#[test]
fn rows_whose_keys_are_too_long_for_an_address_still_open() {
    let table = "CREATE TABLE t (id text PRIMARY KEY);";
    let rows = format!("INSERT INTO t SELECT hex(zeroblob(20000)) || (100 + n) FROM {}", numbers(60));
    let (source, target) =
        (database(Engine::Sqlite, &format!("{table}{rows}")), database(Engine::Sqlite, table));
    let mut served = Served::new();
    served.write_job("long", &source, &target, "");
    served.start(&[]);
    let path = format!("/runs/{}/tables/0", served.run_now("long"));
    let link = |page: &str, start: &str| {
        let address = page.rsplit_once(start).unwrap().1.split(['"', '#']).next().unwrap();
        address.replace("&amp;", "&")
    };
    let next = link(&served.request("GET", &path).1, r#"rel="next" href=""#);
    let page = served.request("GET", &format!("{path}{next}")).1;
    assert!(page.contains("51 to 60 of 60"), "{page}");
    let (status, row) = served.request("GET", &format!("{path}/rows/{}", link(&page, "/rows/")));
    assert!(status == 200 && row.contains("000159<"), "{status}");
}
