//! Recognises a job file whose saving was cut short. What is left of one is often valid, and lacks only its limits.

use std::time::SystemTime;

use rowproof_model::{Error, Result};
use serde::{Deserialize, Serialize};

/// A file that ends in this line was saved to its end.
const END: &str = "# end";

/// It has none of a file's values, so it can be kept through a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The names of its settings, one on each line.
    names: String,
    /// When the file was created, if its file system says.
    pub(super) created: Option<SystemTime>,
}

impl Outline {
    pub fn new(mut settings: Vec<String>, last_line: &str) -> Outline {
        settings.extend((last_line == END).then(|| END.to_owned()));
        Outline { names: settings.join("\n"), created: None }
    }

    /// Whether another file has taken the place of the `earlier` one. Tools that save in this way, as git, rsync and
    /// Kubernetes do, hardly ever leave half a file, so only a job that writes needs to doubt them.
    pub(super) fn has_replaced(&self, earlier: &Outline) -> bool {
        self.created.zip(earlier.created).is_some_and(|(own, earlier)| own != earlier)
    }

    /// Fails if the file stops where its `earlier` version went on, and has none of the settings that followed.
    pub(super) fn check_whole(&self, earlier: &Outline) -> Result<()> {
        let last = self.names.lines().last();
        let after = earlier.names.lines().skip_while(|setting| Some(*setting) != last).skip(1);
        let lost = Vec::from_iter(after.filter(|setting| *setting != END));
        match lost.first() {
            Some(first) if !self.names.lines().any(|setting| lost.contains(&setting)) => {
                Err(Error::new(format!("the file may be half saved: it now ends before `{first}`"))
                    .with_help(format!(
                        "save all of it, or add the last line `{END}` if it is meant to end there"
                    )))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_has_lost_its_end_is_refused() {
        let outline = |names: &str, last| Outline::new(names.split(' ').map(String::from).collect(), last);
        for (earlier, now, is_whole) in [
            (outline("a b c", ""), outline("a b", ""), false),
            (outline("a b c", ""), outline("new a", ""), false),
            (outline("a b c", END), outline("a b", ""), false),
            (outline("a b c", ""), outline("a b", END), true),
            (outline("a b c", END), outline("a b", END), true),
            (outline("a b c", END), outline("a b c", ""), true),
            (outline("a b c", ""), outline("a c", ""), true),
            (outline("a b c", ""), outline("a c b", ""), true),
            (outline("a b c", ""), outline("a b new", ""), true),
            (Outline::default(), outline("a", ""), true),
        ] {
            assert_eq!(now.check_whole(&earlier).is_ok(), is_whole, "{earlier:?} {now:?}");
        }
    }
}
