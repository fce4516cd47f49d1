//! The pages, as a person uses them.

use rowproof_testkit::{Engine, Scratch, wait_until};

use super::Served;
use super::webdriver::{Browser, ENTER};
use crate::fixtures::{database, drifted, numbers};

const TABLE: &str = "<u>orders</u>";
const COLUMN: &str = "<s>note</s>";
const KEY: &str = "<em>k</em>";
const VALUE: &str = "<img src=/planted onerror=alert(1)>";

/// The target lacks 60 rows, and in the row of `KEY` it has a zero-width space after `VALUE`.
fn marked_up() -> (Scratch, Scratch) {
    let table = |value: &str| {
        format!(
            r#"CREATE TABLE "{TABLE}" (id text PRIMARY KEY, "{COLUMN}" text);
               INSERT INTO "{TABLE}" VALUES ('{KEY}', '{value}');"#
        )
    };
    let more = format!(r#"INSERT INTO "{TABLE}" SELECT 100 + n, 'plain' FROM {};"#, numbers(60));
    let target = table(&format!("{VALUE}\u{200b}"));
    (database(Engine::Sqlite, &(table(VALUE) + &more)), database(Engine::Sqlite, &target))
}

#[track_caller]
fn assert_no_markup(browser: &Browser) {
    assert_eq!(browser.texts("main :is(u, s, em, img)"), [""; 0]);
}

#[test]
fn clicks_lead_from_the_jobs_to_a_differing_row_and_its_diff_file() {
    let ((source, target), mut served) = (marked_up(), Served::new());
    served.write_job("shop", &source, &target, "");
    served.start(&[]);
    let browser = logged_in(&served);
    browser.open(&served.url);
    browser.click("//button[.='Run now']");
    browser.find("//a[contains(., '61 differences')]/span[.='different']");

    browser.click("//h2/a[.='shop']");
    browser.find(&format!("//figure//a[contains(., '{TABLE}')]"));
    assert_no_markup(&browser);
    browser.click("//section[@id='runs']//a");
    browser.find("//h1[.='The table differs']");
    assert_no_markup(&browser);
    browser.click(&format!("//a[contains(., '{TABLE}')]"));
    browser.find("//span[.='1 to 50 of 61']");
    browser.click("//a[.='Next page']");
    browser.find("//span[.='51 to 61 of 61']");
    assert_eq!(browser.texts(".rows tbody").len(), 11);

    browser.click(&format!("//option[.='{COLUMN}']"));
    browser.click("//button[.='Filter']");
    browser.find("//span[.='1 to 1 of those that match']");
    assert!(browser.texts("h1")[0].contains(TABLE));
    assert_eq!(browser.texts(".key"), [format!("changed id = '{KEY}'")]);
    let row = [COLUMN.to_owned(), format!("'{VALUE}'"), format!("'{VALUE}\\u{{200b}}'")];
    assert_eq!(browser.texts(".differs > *"), row);
    assert_no_markup(&browser);

    browser.click("//button[.='Download the diff file']");
    let file = browser.downloaded("diff");
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let diff = roxmltree::Document::parse_with_options(&file, options).unwrap();
    let count =
        |text: &str| diff.descendants().filter(|node| node.is_text() && node.text() == Some(text)).count();
    assert_eq!([count("plain"), count(VALUE)], [60, 1], "{file}");

    // By the keyboard alone: clear the filter, and ask for one kind and key.
    browser.tab_to(".filter a");
    browser.press(&ENTER.to_string());
    browser.find("//span[.='1 to 50 of 61']");
    browser.tab_to("[name=kind]");
    browser.press("m");
    browser.tab_to("[name=key]");
    browser.press(&format!("159{ENTER}"));
    browser.find("//option[@selected and @value='missing']");
    assert_eq!(browser.texts(".key"), ["missing id = '159'"]);

    let requests = browser.requests_from(&served.url);
    assert!(requests.contains(&format!("{}/live.js", served.url)), "{requests:?}");
    let is_ours = |url: &String| url.starts_with(&format!("{}/", served.url)) && !url.contains("planted");
    assert!(requests.iter().all(is_ours), "{requests:?}");
    // What the security policy blocks is logged here, and so is a fault in the script.
    assert_eq!(browser.log("browser"), [""; 0]);
}

#[test]
fn a_page_follows_its_job_in_place_and_asks_before_a_write() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 10), Served::new());
    served.write_job("mend", &source, &target, "action = 'repair'\napply = true");
    served.start(&[]);
    let browser = logged_in(&served);
    browser.open(&format!("{}/jobs/mend", served.url));
    browser.click("//button[.='Run now…']");
    browser.click("//dialog//a[.='Do not run']");
    assert_eq!((served.job("mend")["state"].as_str(), served.runs("mend").len()), (Some("idle"), 0));

    browser.open(&format!("{}/jobs/mend", served.url));
    browser.tab_to("form[action*=suspend] button");
    browser.value("window.focused = document.activeElement, null");
    served.run_now("mend");
    // An idle page looks seldom, but at once when it comes back into view.
    let look = || browser.value("document.dispatchEvent(new Event('visibilitychange'))");
    wait_until("the page shows the run", || {
        look();
        browser.texts(".targets .badge") == ["now identical"]
    });
    assert_eq!(browser.value("window.focused === document.activeElement"), true);

    served.kill();
    wait_until("the page says that it is out of date", || {
        look();
        browser.value("document.getElementById('stale').hidden") == false
    });
}

#[test]
fn a_run_that_failed_never_reads_as_identical() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY, v integer); INSERT INTO t VALUES (1, 1);";
    let (source, target) = (database(Engine::Sqlite, table), database(Engine::Sqlite, table));
    let mut served = Served::new();
    served.write_job("shop", &source, &target, "");
    served.start(&["--job-retries=0"]);
    served.run_now("shop");
    assert!(served.request("GET", "/").1.contains("job identical"));

    target.execute("ALTER TABLE t DROP COLUMN v");
    let run = format!("/runs/{}", served.run_now("shop"));
    for path in ["/", &run, &format!("{run}/tables/0")] {
        let (status, page) = served.request("GET", path);
        assert!(status == 200 && page.contains("failed"), "{path}: {page}");
        for claim in ["identical", "0 differences", "No difference", ">0<"] {
            assert!(!page.contains(claim), "{path}: {page}");
        }
    }
    let job = served.request("GET", "/jobs/shop").1;
    assert!(job.contains("A later run has no count") && !job.contains("badge clean"), "{job}");
}

/// A browser that has given the token as a password, and has forgotten the challenge that it got.
pub fn logged_in(served: &Served) -> Browser {
    let (browser, login) = (Browser::start(), format!("http://any:{}@", served.token.as_ref().unwrap()));
    browser.open(&format!("{}/live.js", served.url.replace("http://", &login)));
    browser.open("about:blank");
    ["browser", "performance"].into_iter().for_each(|kind| drop(browser.log(kind)));
    browser
}
