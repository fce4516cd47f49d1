use rowproof_model::jdbc::Endpoint;
use rowproof_testkit::fuzz;

use super::{Config, Element, Logging, is_xml};

const SAMPLE: &str = r#"<?xml version="1.0" encoding="EUC-KR"?>
<dataCompJ><Connections>
  <MasterDB><JdbcUrl>a</JdbcUrl><Password><![CDATA[ p ]]></Password><FetchSize>10</FetchSize></MasterDB>
  <SlaveDB><JdbcUrl>b&amp;&#65;</JdbcUrl><UserId>u</UserId></SlaveDB>
</Connections><Options>
  <Operation>SYNC</Operation><FileEncoding>MS949</FileEncoding><MaxThread>0</MaxThread>
  <Sync><MOSO UPDATE_TO_SLAVE="true"/></Sync><Log><DirPath>l</DirPath></Log>
</Options><TablePairs><!-- one -->
  <TablePair><MasterTable>S."a b"</MasterTable><Exclude>x, "y"</Exclude><Where>1 &lt; 2</Where></TablePair>
</TablePairs></dataCompJ>"#;

#[test]
fn configurations() {
    let utf16 = [0xfeff].into_iter().chain(SAMPLE.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let words = b"<a> </a> <a/> <![CDATA[ ]]> <!-- --> <!DOCTYPE <? ?> &#0; &#xD800; &x; xmlns='' \xb0\xa1";
    fuzz::bytes(1000, &[SAMPLE.as_bytes().to_vec(), utf16], words, |bytes| {
        let Ok(root) = Element::parse(bytes) else { return false };
        Logging::salvage(&root);
        let config = Config::read(&root, |url, _| {
            Ok(Endpoint { address: url.to_owned(), fold: str::to_owned, ignored: Vec::new() })
        });
        is_xml(bytes) && config.is_ok()
    });
}

#[test]
fn names() {
    fuzz::text(5000, &["T", r#"SYS . "a.""b""""#], r#""""#, |text| {
        let Ok(name) = super::name::parse(text) else { return false };
        assert_eq!(super::name::parse(&name.to_string()), Ok(name));
        true
    });
}
