//! The requests to one bucket, which are the same in every cloud.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{FutureExt, Shared};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use rowproof_model::{Error, ErrorKind, Result};
use tokio::sync::Semaphore;

use super::errors::{Wording, is_gone, is_refusal};
use super::runtime::{Task, wait_for};
use crate::store::{Fetch, Listed, Meta, Store};

/// Each takes a connection, and a process may open only so many files.
static FETCHES: Semaphore = Semaphore::const_new(64);

pub(super) struct Client {
    objects: Arc<dyn ObjectStore>,
    pages: Arc<dyn PaginatedListStore>,
    identity: String,
    pub wording: Wording,
}

impl Client {
    pub(super) fn new(
        store: impl ObjectStore + PaginatedListStore,
        identity: String,
        wording: Wording,
    ) -> Self {
        let store = Arc::new(store);
        Client { objects: store.clone(), pages: store, identity, wording }
    }

    pub(super) fn objects(&self) -> Arc<dyn ObjectStore> {
        Arc::clone(&self.objects)
    }

    fn page(
        &self,
        prefix: &str,
        options: PaginatedListOptions,
    ) -> Result<object_store::Result<PaginatedListResult>> {
        let (pages, prefix) = (Arc::clone(&self.pages), (!prefix.is_empty()).then(|| prefix.to_owned()));
        let asked = options.page_token.clone();
        let page = Task::run(async move { Ok(pages.list_paginated(prefix.as_deref(), options).await) })?;
        let page = page.map(|page| PaginatedListResult {
            page_token: page.page_token.filter(|token| !token.is_empty()),
            result: page.result,
        });
        if page.as_ref().is_ok_and(|page| page.page_token.is_some() && page.page_token == asked) {
            return Err(Error::new("the store gives the same page of its listing again and again")
                .with_help("check that the endpoint is the store's own"));
        }
        Ok(page)
    }
}

impl Store for Client {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn head(&self, key: &str) -> Result<Option<Meta>> {
        let (objects, path) = (self.objects(), path(key)?);
        match Task::run(async move { Ok(objects.head(&path).await) })? {
            Ok(found) => Ok(Some(meta(&found))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.wording.explain(&error)),
        }
    }

    fn has_any(&self, prefix: &str) -> Result<Result<bool, Error>> {
        let mut page_token = None;
        loop {
            let options = PaginatedListOptions { max_keys: Some(1), page_token, ..Default::default() };
            page_token = match self.page(prefix, options)? {
                Ok(page) if !page.result.objects.is_empty() => return Ok(Ok(true)),
                Ok(page) if page.page_token.is_none() => return Ok(Ok(false)),
                Ok(page) => page.page_token,
                Err(error) if is_refusal(&error) => return Ok(Err(self.wording.explain(&error))),
                Err(error) => return Err(self.wording.explain(&error)),
            };
        }
    }

    fn list(&self, prefix: &str, is_deep: bool, most: usize) -> Result<Option<Listed>> {
        let (mut listed, mut page_token) = (Listed::default(), None);
        loop {
            let delimiter = (!is_deep).then_some("/".into());
            let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
            let page = self.page(prefix, options)?.map_err(|error| self.wording.explain(&error))?;
            listed.objects.extend(page.result.objects.iter().map(|it| (it.location.to_string(), meta(it))));
            listed.folders.extend(page.result.common_prefixes.iter().map(Path::to_string));
            page_token = match page.page_token {
                _ if listed.objects.len() > most => return Ok(None),
                None => return Ok(Some(listed)),
                next => next,
            };
        }
    }

    fn fetch(&self, key: &str, range: Range<u64>, tag: Option<&str>) -> Result<Arc<dyn Fetch>> {
        let (objects, path, wording) = (self.objects(), path(key)?, self.wording.clone());
        let (length, if_match) = (range.end - range.start, tag.map(|tag| format!("\"{tag}\"")));
        let options = GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() };
        let task = Task::start(async move {
            let _turn = FETCHES.acquire().await;
            let get = async {
                let answer = objects.get_opts(&path, options).await?;
                Ok((meta(&answer.meta), answer.bytes().await?))
            };
            match get.await {
                Ok((meta, bytes)) if bytes.len() as u64 == length => Ok(Some((meta, bytes))),
                Ok(_) => Err(Error::new("the store sent other bytes than were asked for")
                    .with_kind(ErrorKind::Disconnected)
                    .with_help("check that the object is whole, and that no proxy changes the answers")),
                Err(error) if is_gone(&error) => Ok(None),
                Err(error) => Err(wording.explain(&error)),
            }
        })?;
        Ok(Arc::new(task.shared()))
    }
}

impl Fetch for Shared<Task<Option<(Meta, Bytes)>>> {
    fn wait(&self) -> Result<Option<(Meta, Bytes)>> {
        wait_for(self.clone())?
    }
}

pub(super) fn path(key: &str) -> Result<Path> {
    Path::parse(key).ok().filter(|path| path.as_ref() == key).ok_or_else(|| {
        Error::new("its key has an empty part, a part that is `.` or `..`, or a control character")
            .with_help("check the URL, or copy the object to a plainer key")
    })
}

/// Azure quotes an ETag in a header, and not in a listing.
fn meta(found: &ObjectMeta) -> Meta {
    let tag = found.e_tag.as_deref().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
    let tag = tag.filter(|tag| !tag.is_empty()).map(str::to_owned);
    Meta { bytes: found.size, modified: Some(found.last_modified.into()), tag }
}
