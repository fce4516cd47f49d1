//! On SeaweedFS, through a proxy that shows the requests and spoils answers.

mod logins;
mod reads;

use rowproof_testkit::{HttpProxy, Seaweed};

fn proxy() -> HttpProxy {
    HttpProxy::to(Seaweed::shared().s3_port())
}
