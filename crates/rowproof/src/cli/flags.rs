//! A job's options as flags. They are made from `rowproof_app::options`, where each is declared.

use std::ffi::OsString;
use std::marker::PhantomData;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use rowproof_app::Options;
use rowproof_app::options::{self, Content, Spec};

/// Which of the options a command takes.
pub trait Offered {
    fn includes(spec: &Spec) -> bool;

    fn heading(spec: &Spec) -> &'static str {
        spec.group.word()
    }

    /// An option that is taken only so that the job can refuse it with a remedy.
    fn hides(_: &Spec) -> bool {
        false
    }
}

/// Those that stand on the command line.
pub struct Flags<O>(pub Options, pub PhantomData<O>);

fn flag(spec: &'static Spec) -> Arg {
    let (form, words) = (spec.form, (spec.form.words)());
    let flag = Arg::new(spec.key()).long(spec.key().replace('_', "-")).help(spec.help());
    if form.content == Content::Nothing {
        return flag.action(ArgAction::SetTrue);
    }
    let flag = flag
        .action(if spec.repeats { ArgAction::Append } else { ArgAction::Set })
        .value_name(form.value_name)
        .num_args(if form.stands_alone { 0..=1 } else { 1..=1 })
        // A zone can be an offset, such as -05:00.
        .allow_hyphen_values(form.value_name == "ZONE");
    if !words.is_empty() {
        return flag
            .value_parser(PossibleValuesParser::new(words))
            .value_delimiter(form.is_list.then_some(','));
    }
    let check = move |text: OsString| (spec.add)(&mut Options::default(), Some(&text));
    flag.value_parser(OsStringValueParser::new().try_map(check))
}

impl<O: Offered> Args for Flags<O> {
    fn augment_args(command: Command) -> Command {
        let offered = options::ALL.iter().filter(|spec| O::includes(spec));
        command.args(offered.map(|spec| flag(spec).help_heading(O::heading(spec)).hide(O::hides(spec))))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<O: Offered> FromArgMatches for Flags<O> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = Options::default();
        let is_given = |spec: &&Spec| {
            O::includes(spec) && matches.value_source(spec.key()) == Some(ValueSource::CommandLine)
        };
        for spec in options::ALL.iter().filter(is_given) {
            let values = matches.get_raw(spec.key()).filter(|_| spec.form.content != Content::Nothing);
            let mut texts: Vec<_> = values.into_iter().flatten().map(Some).collect();
            texts.extend(texts.is_empty().then_some(None));
            let added = texts.into_iter().try_for_each(|text| (spec.add)(&mut options, text));
            added.map_err(|help| clap::Error::raw(clap::error::ErrorKind::ValueValidation, help))?;
        }
        Ok(Flags(options, PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
