//! The queue of a guard that runs in an installation, whose workers make the approved calls.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::OnceCell;

use super::Face;
use super::calls::Response;
use super::client::Client;
use super::deadline::Deadline;
use super::guard::Guard;
use super::reach::{Reach, Wanted};
use super::request::Call;
use super::upstream::Upstream;
use crate::agent::AgentSession;
use crate::connector::mcp::jsonrpc::{Message, Object, raw};
use crate::domain::value::digest::Digest;
use crate::domain::value::error::Result;
use crate::domain::value::ids::RunId;
use crate::domain::value::json::Json;

pub(super) struct OwnQueue {
    face: Face,
    reach: Reach,
    pub upstream: Arc<Upstream>,
    client: Client,
    /// The server's tools depend on what its client can do, so they are listed only once the client has said that.
    guard: OnceCell<Arc<Guard>>,
    /// The agent as it was when the guard began. The news of its held calls is recorded even after it is revoked.
    recorder: AgentSession,
}

impl OwnQueue {
    pub async fn new(face: Face, wanted: Wanted, client: Client) -> Result<OwnQueue> {
        let recorder = face.session().await?;
        let reach = Reach::find(&face.app, recorder.agent(), wanted).await?;
        let (connector, rng) = (face.app.connector.clone(), face.app.setup.rng.clone());
        let upstream = Upstream::new(Some(connector), rng, reach.endpoint.clone(), Arc::new(client.clone())).into();
        Ok(OwnQueue { face, reach, upstream, client, guard: OnceCell::new(), recorder })
    }

    pub async fn guard(&self) -> Result<&Arc<Guard>> {
        let open = || async {
            Guard::open(self.face.app.clone(), &self.reach, self.upstream.clone(), self.client.clone())
                .await
                .map(Arc::new)
        };
        self.guard.get_or_try_init(open).await
    }

    async fn face_for(&self, meta: &Object) -> Result<Face> {
        Ok(Face { guard: Some(self.guard().await?.clone()), ..self.face.for_meta(|key| meta.get(key)) })
    }

    pub async fn tools(&self) -> Result<Vec<Json>> {
        self.face.session().await?;
        self.guard().await?.tools().await
    }

    pub async fn passes_in(&self, tool: &str, deadline: Deadline) -> Result<Option<Digest>> {
        let (guard, agent) = (self.guard().await?, self.face.session().await?);
        if guard.held_while_starting(&agent, tool, deadline).await?.is_some() {
            return Ok(None);
        }
        // Taken before the tool is judged, so that a later session is never taken for the one that it was judged in.
        let session = self.upstream.current().await?.id;
        Ok(guard.action_for(&agent, tool).await?.is_none().then_some(session))
    }

    /// Without a `name`, the agent only has to be in good standing.
    pub async fn let_through(&self, name: Option<&str>) -> Result<()> {
        let agent = self.face.session().await?;
        let Some(name) = name else { return Ok(()) };
        agent.let_through(&format!("{}.{name}", self.guard().await?.system()))
    }

    pub fn user(&self, meta: &Object) -> Option<String> {
        self.face.for_meta(|key| meta.get(key)).on_behalf_of
    }

    pub async fn respond(&self, call: Call<'_>) -> Result<Response> {
        let Call { tool, arguments, meta, has_tasks, deadline, is_cancelled } = call;
        self.face_for(meta).await?.respond(tool, arguments, has_tasks, deadline, is_cancelled).await
    }

    pub async fn until_one_has_its_place(&self) {
        match self.guard.get() {
            Some(guard) => guard.held.until_one_has_its_place().await,
            None => std::future::pending().await,
        }
    }

    pub async fn answer_task(&self, method: &str, id: RunId, meta: &Object) -> Result<Option<Message>> {
        // A server's own task may have an id that looks like a run's.
        if self.face.app.store.stamp_of(id).await? == 0 {
            return Ok(None);
        }
        let face = self.face_for(meta).await?;
        if method == "tasks/cancel" {
            face.withdraw_task(id).await?;
            return Ok(Some(Message::success(None, &json!({}))));
        }
        let (task, result) = face.read_task(id).await?;
        let mut task = Object::of(Some(&raw(&task)));
        result.inspect(|result| task.set("result", result));
        Ok(Some(Message::success(None, &task)))
    }

    pub fn has_news(&self) -> bool {
        self.guard.get().is_some_and(|guard| guard.held.have_news())
    }

    pub async fn record_news(&self, is_closing: bool) -> Result<()> {
        let Some(guard) = self.guard.get() else { return Ok(()) };
        guard.held.record_news(&self.recorder, &self.client, is_closing).await
    }
}
