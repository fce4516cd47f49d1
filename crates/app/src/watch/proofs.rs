//! A watch's side of `prove`: each request becomes an ordinary stored run, on a thread of its own.

use std::thread;
use std::time::Duration;

use rowproof_engine::{Context, Request, Stop, Watch, ticking};
use rowproof_model::Result;
use rowproof_store::{Inbox, ReceivedRequest};

use crate::dispatcher::Dispatcher;
use crate::{Action, Job, Options, Resolved, Tee};

/// How often the watch looks for new requests, and for those that were withdrawn. A look is one system call.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Prover<'a> {
    pub watch: &'a Watch<'a>,
    pub id: &'a str,
    pub resolved: &'a Resolved,
    pub context: &'a Context,
}

impl Prover<'_> {
    /// Answers requests for as long as `work` runs, and returns once every proof has been stored.
    pub fn answering<T>(&self, mut inbox: Inbox, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let receive = || {
                for request in inbox.receive() {
                    scope.spawn(move || self.answer(&request));
                }
                None::<()>
            };
            ticking(PAUSE, receive, work).0
        })
    }

    /// A proof that fails is the concern of whoever asked for it, and the watch goes on.
    fn answer(&self, request: &ReceivedRequest) {
        if let Err(error) = self.prove(request)
            && request.answer(Err(error.clone())).is_err()
            && !request.is_withdrawn()
        {
            crate::warn("a request for a proof gets no answer", &error);
        }
    }

    fn prove(&self, request: &ReceivedRequest) -> Result<()> {
        let resolved = self.as_comparison(request.structure);
        let mut dispatcher = Dispatcher::new(&resolved, self.context, None, &[], Box::new(Tee(Vec::new())))?;
        let start = rowproof_engine::start(self.context, &resolved.request);
        dispatcher.enter(&start)?;
        request.answer(Ok(start.id.clone()))?;
        dispatcher.ask_servers_again();
        let stop = Stop::default();
        let stop_if_withdrawn = || request.is_withdrawn().then(|| stop.request());
        ticking(PAUSE, stop_if_withdrawn, || {
            self.watch.prove(start, request.structure, &stop, &mut dispatcher)
        });
        Ok(())
    }

    /// The comparison that a proof stands for, and is stored as.
    fn as_comparison(&self, structure: bool) -> Resolved {
        let Resolved { job, addresses, vias, request, .. } = self.resolved;
        Resolved {
            job: Job {
                action: Action::Compare,
                options: Options { structure, ..job.options.clone() },
                ..job.clone()
            },
            addresses: addresses.clone(),
            vias: vias.clone(),
            request: Request { structure, ..request.clone() },
            password_commands: Default::default(),
            sources: Vec::new(),
            from: None,
            resumed: None,
            watch: Some(self.id.to_owned()),
            question: None,
        }
    }
}
