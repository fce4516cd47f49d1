//! Moving the target's sequences: those of each table, and in a run over the whole database the others too.

use rowproof_model::{
    Error, RepairResult, RepairedTable, Result, Sequence, SequenceObject, Server, Side, Sides, Table,
    Verdict, Writer,
};

use super::{Destination, Prepared, RepairTask, Session};
use crate::context::CancelGuard;
use crate::context::threads::try_both;
use crate::{Request, sequences};

struct Mover<'a, 's> {
    session: &'a Session<'s>,
    /// Opened for the first move.
    writer: Option<(Box<dyn Writer>, CancelGuard<'a>)>,
}

impl Mover<'_, '_> {
    /// Moves the sequence past `last`. Returns whether that counts as a move, and a note.
    fn advance(
        &mut self,
        destination: &mut Destination<'_>,
        (table, sequence): (&Table, &Sequence),
        last: i128,
    ) -> Result<(bool, String)> {
        let Session { context, options, script, strategy, .. } = self.session;
        let (sql, name) = (script.advance(table, sequence, last), &sequence.name);
        match destination {
            Destination::Preview => {}
            Destination::Script { forward, .. } => {
                super::script::put(&mut **forward, &[&script.header(), &sql])?
            }
            Destination::Apply(_) => {
                let (writer, _) = match &mut self.writer {
                    Some(open) => open,
                    none => none.insert(context.writer(options)?),
                };
                let failed = |error: Error| error.context(format!("cannot move the sequence {name}"));
                writer.execute(&sql).map_err(|error| failed(error).on(Side::Target))?;
            }
        }
        // A sequence that only skips cached values looks the same afterwards, and would count as moved in every run. A
        // script counts each statement that it holds.
        let is_move =
            sequences::is_behind(sequence, last) || matches!(destination, Destination::Script { .. });
        let last = if strategy.redact { "the values in use".to_owned() } else { last.to_string() };
        let note = match (is_move, matches!(destination, Destination::Apply(_))) {
            (true, true) => format!("the sequence {name} was moved past {last}"),
            (true, false) => format!("the sequence {name} is to be moved past {last}"),
            (false, true) => format!("the sequence {name} skips any cached values up to {last}"),
            (false, false) => format!("the sequence {name} is to skip any cached values up to {last}"),
        };
        Ok((is_move, note))
    }
}

impl Session<'_> {
    /// Notes the sequences that are behind, or moves them if that is asked for.
    pub(super) fn sequences(
        &self,
        destination: &mut Destination<'_>,
        tables: &mut [RepairedTable],
    ) -> Result<()> {
        let mut mover = Mover { session: self, writer: None };
        for (reader, table) in
            self.readers.iter().zip(tables).filter(|(_, table)| table.verdict != Verdict::Failed)
        {
            if !self.repair.sequences {
                table.notes.extend(sequences::notes(reader, None));
                continue;
            }
            for sequence in &reader.plan.sequences {
                let Some(last) = sequences::to_pass(reader, sequence)? else { continue };
                let (is_move, note) =
                    mover.advance(destination, (&reader.plan.tables.target, sequence), last)?;
                table.sequences_moved += u64::from(is_move);
                table.notes.push(note);
            }
        }
        Ok(())
    }

    /// Moves each sequence that feeds no column to the position of its namesake in the source.
    fn other_sequences(&self, destination: &mut Destination<'_>, result: &mut RepairResult) -> Result<()> {
        let all = try_both(|side| self.context.connect(side)?.sequence_objects())?;
        let mut mover = Mover { session: self, writer: None };
        for object in all.target.iter().filter(|object| !object.feeds_column) {
            let Some(own) = namesake(object, &all.source, &self.plan.servers) else {
                let name = &object.state.name;
                result.notes.push(format!("the sequence {name} stays: the source shows none of that name"));
                continue;
            };
            let Some(last) = sequences::to_catch_up(&object.state, &own.state)? else { continue };
            let (is_move, note) = mover.advance(destination, (&Table::default(), &object.state), last)?;
            result.other_sequences_moved += u64::from(is_move);
            result.notes.push(note);
        }
        Ok(())
    }
}

impl RepairTask<'_> {
    /// Nothing ties a sequence that feeds no column to a table, so only a run over the whole database covers it. Under
    /// `--from`, the request names the tables that the earlier run named.
    pub(super) fn move_other_sequences(
        &mut self,
        request: &Request,
        prepared: &Prepared,
        result: &mut RepairResult,
    ) -> Result<(), Vec<Error>> {
        let is_whole = request.tables.is_empty() && request.only_tables.is_empty();
        if !self.repair.sequences || !is_whole || prepared.plan.servers.any(|server| server.is_table) {
            return Ok(());
        }
        self.in_session(prepared, |session, destination| session.other_sequences(destination, result))
    }
}

/// The source's sequence of the same name, in the same schema or in its default one. Case only breaks ties.
fn namesake<'a>(
    wanted: &SequenceObject,
    of_source: &'a [SequenceObject],
    servers: &Sides<Server>,
) -> Option<&'a SequenceObject> {
    let (schema, name) = (&wanted.name.schema, &wanted.name.name);
    let is_default = servers.target.default_schema.as_ref() == Some(schema);
    let default = servers.source.default_schema.as_ref().filter(|_| is_default);
    default.into_iter().chain([schema]).find_map(|schema| {
        let is_alike =
            |it: &&SequenceObject| it.name.schema == *schema && it.name.name.eq_ignore_ascii_case(name);
        match Vec::from_iter(of_source.iter().filter(is_alike)).as_slice() {
            [only] => Some(*only),
            several => several.iter().copied().find(|it| it.name.name == *name),
        }
    })
}
