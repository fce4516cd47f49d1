//! Batches, snapshots, and scans that end early.

use rowproof_model::{Batch, Fill};

use super::*;

pub fn a_fill_appends_at_least_one_row_and_then_stops_when_the_batch_is_full(suite: Suite) {
    suite.run(hundred, |subject| {
        let table = subject.table("t");
        for most in [1, 2, 7, 100, usize::MAX] {
            let mut scan = subject.connection.scan(&ids(&table)).unwrap();
            let (mut batch, mut found, mut fill) = (Batch::with_max_rows(most), Vec::new(), Fill::More);
            while fill == Fill::More {
                // The merge keeps a row from one batch to the next.
                batch.clear();
                batch.end_row();
                fill = scan.fill(&mut batch).unwrap();
                assert!(
                    batch.len() <= most.max(2) && (fill == Fill::End || (batch.len() > 1 && batch.is_full()))
                );
                found.extend(batch.rows().skip(1).map(|row| number(&row.to_buf(), 0)));
            }
            if table.is_file {
                found.sort_unstable();
            }
            assert_eq!(found, Vec::from_iter(0..100));
        }
    });
}

pub fn a_scan_sees_one_snapshot_and_nothing_is_held_after_it(suite: Suite) {
    let setup = |engine: Engine| hundred(engine) + engine.allow_writes_beside_reads;
    suite.run(setup, |subject| {
        let (table, mut batch) = (subject.table("t"), Batch::with_max_rows(1));
        let mut scan = subject.connection.scan(&Read::new(&table, Output::unordered(&[0]))).unwrap();
        scan.fill(&mut batch).unwrap();
        // Virtuoso has no snapshots. It passes only because these few rows have all arrived by now.
        subject.scratch.execute("DELETE FROM t WHERE id > 1");
        while scan.fill(&mut batch).unwrap() == Fill::More {}
        drop(scan);
        assert_eq!(batch.len(), 100);
        assert_eq!(subject.numbers(&ids(&table)), [0, 1]);
        // It would wait for a transaction that had read the table.
        subject.scratch.execute(&format!("{}DROP TABLE t", subject.engine.limit_lock_waits));
        assert!(read_all(&mut *subject.connection, &ids(&table)).is_err());
    });
}

pub fn a_connection_that_calls_itself_usable_is_so_after_an_error_or_an_unfinished_scan(suite: Suite) {
    suite.run(hundred, |subject| {
        let table = subject.table("t");
        for filter in ["absent = 1", "id >= 0"] {
            let scan = subject.connection.scan(&Read { filter: Some(filter), ..ids(&table) });
            let first = scan.and_then(|mut scan| scan.fill(&mut Batch::with_max_rows(1)));
            assert_eq!(first.is_ok(), filter == "id >= 0");
            if !subject.connection.is_usable() {
                subject.connection = subject.connect();
            }
            subject.connection.download(1000).unwrap();
            assert_eq!(subject.numbers(&ids(&table)), Vec::from_iter(0..100));
            assert!(subject.connection.is_usable());
        }
    });
}

pub fn a_cancel_from_another_thread_ends_an_endless_scan_with_an_error(suite: Suite) {
    suite.run(hundred, |subject| {
        let filter = subject.engine.endless_filter;
        let (table, canceller) = (subject.table("t"), subject.connection.canceller());
        let mut scan = subject.connection.scan(&Read { filter: Some(filter), ..ids(&table) }).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| canceller.cancel());
            assert!(scan.fill(&mut Batch::default()).is_err());
        });
    });
}

pub fn a_column_that_has_gone_or_changed_its_type_is_an_error(suite: Suite) {
    suite.run(hundred, |subject| {
        let table = subject.table("t");
        subject.scratch.execute("ALTER TABLE t DROP COLUMN id");
        assert!(read_all(&mut *subject.connection, &ids(&table)).is_err());
        // A loose column may hold anything, whatever it declares.
        if !table.columns[0].loose {
            subject.scratch.execute("ALTER TABLE t ADD COLUMN id real DEFAULT 1");
            assert!(read_all(&mut *subject.connect(), &ids(&table)).is_err());
        }
    });
}
