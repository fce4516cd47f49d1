//! The command that starts an agent: what may be kept and shown of it, and when two lead to one place.

use rowproof_model::{Error, Result, Via};
use xxhash_rust::xxh3::xxh3_64;

use super::secrets::{LEFT_OUT, without_secrets};

/// The options of ssh that take a value.
const SSH_VALUES: &str = "BbcDEeFIiJLlmOoPpQRSWw";

/// Fit to be stored, and to be shown in a command to run next.
pub fn for_later(via: &Via) -> Via {
    Via { command: without_secrets(&via.command), folder: via.folder.clone() }
}

pub fn holds_secret(via: &Via) -> bool {
    for_later(via).command.contains(LEFT_OUT)
}

/// Equal for two commands that differ only in their spacing, their secrets, or `--read-only`.
pub fn normalised(via: &Via) -> String {
    let command = without_secrets(&via.command).replace(" --read-only", "");
    command.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Tells agents apart in reports, which never show their commands: `db1`, `db1#5f3a9c` or `agent#5f3a9c`.
pub fn label(via: &Via) -> String {
    let command = normalised(via);
    let host = ssh_host(&command).unwrap_or("agent");
    if command == format!("ssh {host} rowproof agent") {
        return host.to_owned();
    }
    format!("{host}#{:06x}", xxh3_64(command.as_bytes()) >> 40)
}

fn ssh_host(command: &str) -> Option<&str> {
    let mut words = command.split(' ').skip_while(|word| word.rsplit('/').next() != Some("ssh")).skip(1);
    let destination = loop {
        let word = words.next()?;
        let Some(letters) = word.strip_prefix('-') else { break word };
        if letters.find(|c| SSH_VALUES.contains(c)).is_some_and(|at| at + 1 == letters.len()) {
            words.next();
        }
    };
    let is_name = |host: &&str| host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    destination.rsplit('@').next().filter(is_name)
}

/// A login with a wrong password may lock the account.
pub(super) fn check(via: &Via) -> Result<()> {
    if via.command.contains(LEFT_OUT) {
        return Err(Error::new("the agent's command held a secret, which was not kept")
            .with_help("give the command again, with its secret, in --source-via or --target-via"));
    }
    Ok(())
}
