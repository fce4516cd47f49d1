use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use rowproof_model::{Cancel, CancelFlag, ErrorKind, Result};
use rowproof_testkit::{Answer, HttpProxy, Seaweed};

use super::proxy;
use crate::{Location, Stamp, supervised};

const MB: u64 = 1 << 20;

fn at(proxy: &HttpProxy, object: &str) -> Location {
    let mut settings = Seaweed::shared().environment();
    settings.push(("aws_endpoint".to_owned(), proxy.endpoint()));
    Location::parse(&format!("s3://{object}")).unwrap().with_settings(&settings)
}

fn put_noise(object: &str, size: u64, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    Seaweed::shared().put(object, &bytes);
    bytes
}

/// As by a decoder that takes a failed read for the end.
fn read_all(location: &Location, cancelled: &Arc<CancelFlag>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    supervised(cancelled, || Ok(location.open().and_then(|mut it| it.read_to_end(&mut bytes)).is_ok()))?;
    Ok(bytes)
}

#[test]
fn any_reads_give_the_bytes_of_the_object_in_few_requests() {
    let (proxy, size) = (proxy(), 9 * MB + 7);
    let (bytes, location) = (put_noise("lake/any", size, 1), at(&proxy, "lake/any"));
    assert!(read_all(&location, &Arc::default()).unwrap() == bytes);
    assert_eq!(proxy.take_requests().len(), 8, "a HEAD, and blocks that grow");
    let (mut reader, mut random) = (location.open().unwrap(), fastrand::Rng::with_seed(2));
    let chunks = Vec::from_iter((0..40).map(|at| MB + at * 50_000..MB + at * 50_000 + 30_000));
    reader.prefetch(&chunks);
    for chunk in chunks {
        let found = reader.within(chunk.clone()).read_range(chunk.clone()).unwrap();
        assert!(found == bytes[chunk.start as usize..chunk.end as usize]);
    }
    assert_eq!(proxy.take_requests().len(), 1, "neighbours share a request");
    for _ in 0..30 {
        let start =
            [random.u64(..size), random.u64(..MB / 2), size - random.u64(..MB / 2)][random.usize(..3)];
        let (end, mut found) = ((start + random.u64(..MB)).min(size), Vec::new());
        match random.u8(..3) {
            0 => found = reader.read_range(start..end).unwrap().into(),
            1 => drop(reader.within(start..end).read_to_end(&mut found).unwrap()),
            _ => {
                reader.seek(SeekFrom::End(start as i64 - size as i64)).unwrap();
                reader.by_ref().take(end - start).read_to_end(&mut found).unwrap();
            }
        }
        assert!(found == bytes[start as usize..end as usize], "{start}..{end}");
    }
    assert!(reader.read_range(size - 1..size + 1).is_err());
}

#[test]
fn cut_answers_and_server_errors_are_retried_as_often_as_is_allowed() {
    let (proxy, bytes) = (proxy(), put_noise("lake/faults/one", MB, 3));
    let (folder, mut count) = (at(&proxy, "lake/faults/"), 0);
    proxy.answer(move |_| {
        count += 1;
        match count % 6 {
            1 => Answer::Own(503, "", "<Error><Code>SlowDown</Code></Error>".to_owned()),
            2 | 4 => Answer::Cut,
            5 => Answer::Own(500, "", String::new()),
            _ => Answer::Whole,
        }
    });
    assert!(read_all(&folder.entries().unwrap()[0], &Arc::default()).unwrap() == bytes);
    let object = folder.join("one").with_settings(&[("aws_read_timeout".to_owned(), "1s".to_owned())]);
    let mut stalls = true;
    proxy.answer(move |it| {
        if it.starts_with("GET") && std::mem::take(&mut stalls) { Answer::Stalled } else { Answer::Whole }
    });
    assert!(read_all(&object, &Arc::default()).unwrap() == bytes);
}

#[test]
fn an_object_that_is_replaced_or_deleted_is_never_read_on() {
    let (proxy, seaweed) = (proxy(), Seaweed::shared());
    let is_changed = |location: &Location| {
        let error = read_all(location, &Arc::default()).unwrap_err().to_string();
        assert_eq!(error, format!("{location} changed during the run"));
    };
    // Between two blocks; within one that is cut; and on a store that ignores the condition.
    for (seed, fault) in [(10, "between"), (20, "cut"), (30, "ignored")] {
        put_noise("public/replaced", MB, seed);
        let unsigned = [("aws_skip_signature".to_owned(), "true".to_owned())];
        let (listed, mut count) = (at(&proxy, "public/replaced").with_settings(&unsigned), 0);
        proxy.answer(move |request| {
            count += usize::from(request.starts_with("GET"));
            if count == 2 {
                put_noise("public/replaced", MB, seed + 1);
            }
            match fault {
                "cut" if count == 1 => Answer::Cut,
                "ignored" => Answer::Without("if-match"),
                _ => Answer::Whole,
            }
        });
        let stamp = Stamp::of(&listed).unwrap();
        is_changed(&listed);
        assert!(stamp.verify(&listed.afresh()).is_err());
    }
    proxy.answer(|_| Answer::Whole);
    // A lake's file, of which only the size is on record.
    put_noise("lake/sized", MB, 4);
    let sized = at(&proxy, "lake/sized").with_size(MB);
    assert_eq!(sized.first_bytes().len(), 16);
    put_noise("lake/sized", MB, 5);
    is_changed(&sized);
    is_changed(&sized.with_size(MB - 1));
    seaweed.delete("lake/sized");
    is_changed(&sized.with_size(MB));
}

#[test]
fn a_cancel_ends_the_wait_for_a_store_that_has_stalled() {
    let (proxy, cancelled) = (proxy(), Arc::<CancelFlag>::default());
    put_noise("lake/stalled", 1000, 6);
    let canceller = Arc::clone(&cancelled);
    proxy.answer(move |_| {
        canceller.cancel();
        Answer::Stalled
    });
    let error = read_all(&at(&proxy, "lake/stalled").with_size(1000), &cancelled).unwrap_err();
    assert_eq!((error.kind(), proxy.take_requests().len()), (ErrorKind::Interrupted, 1));
}

#[test]
fn one_listing_tells_files_from_folders_and_their_markers() {
    let (proxy, seaweed) = (proxy(), Seaweed::shared());
    for marker in ["t/", "t/a=1/", "t/empty/", "t/a=1_$folder$", "t/nothing.csv"] {
        seaweed.put(&format!("lake/tree/{marker}"), "");
    }
    for key in ["t/a=1/é +%41&#.csv", "t/a=1/b/x", "t/a=1.5/x", "t2/x", "t.csv"] {
        seaweed.put(&format!("lake/tree/{key}"), key);
    }
    fn walk(at: &Location, root: &Location) -> Vec<String> {
        match at.is_dir() {
            true => at.entries().unwrap().iter().flat_map(|entry| walk(entry, root)).collect(),
            false => vec![at.below(root)],
        }
    }
    let root = at(&proxy, "lake/tree/t");
    let (tree, files) = (root.tree().unwrap(), ["a=1/b/x", "a=1/é +%41&#.csv", "a=1.5/x", "nothing.csv"]);
    assert_eq!(walk(&root, &root), files);
    proxy.take_requests();
    assert_eq!(walk(&tree, &root), files);
    assert!(tree.has_folder("a=1").unwrap() && !tree.has_folder("nothing.csv").unwrap());
    assert!(tree.join("a=1/b/x").is_file() && !tree.join("a=1/b/y").exists().unwrap());
    assert!(proxy.take_requests().is_empty());
    assert_eq!(
        read_all(&tree.join(files[1]), &Arc::default()).unwrap(),
        format!("t/{}", files[1]).as_bytes()
    );
    Stamp::of(&tree.join(files[0])).unwrap().verify(&root.join(files[0])).unwrap();
    assert!(root.tree_of_at_most(2).unwrap().is_none());
    assert!(root.join("absent").canonical().unwrap_err().to_string().contains("no such object or folder"));
}
