//! How to reach a system with one of its credentials. None of it is recorded, so none has `Debug`.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::secret::{Scrubber, Secret, is_credential_name};
use crate::domain::value::digest::Digest;
use crate::domain::value::time::Span;

/// Variables that differ between two starts of one client, and say nothing of an account.
const INCIDENTAL_VARIABLES: &str = "_ PATH PWD OLDPWD SHLVL SHELL LANG LC_* TZ TMP* TEMP *TERM* COLUMNS LINES \
    *DISPLAY WINDOW* TMUX* STY SSH_* GPG_TTY XDG_* DBUS_* *_SESSION_ID *_PID VSCODE_* XPC_* __CF* INVOCATION_ID \
    JOURNAL_STREAM npm_* INIT_CWD";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Http(String),
    Mcp(String),
    /// An MCP server on standard input and output.
    Program(Program),
    /// The agent's own process, which comes for its work.
    Caller,
}

impl Address {
    /// Empty for a program and a caller.
    pub fn url(&self) -> &str {
        match self {
            Address::Http(url) | Address::Mcp(url) => url,
            Address::Program(_) | Address::Caller => "",
        }
    }

    pub fn program(&self) -> Option<&Program> {
        if let Address::Program(program) = self { Some(program) } else { None }
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    /// Where it starts. Empty for the home.
    pub folder: String,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OAuth {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scope: Option<String>,
    /// Without one, the grant is `client_credentials`.
    pub refresh_token: Option<String>,
    /// Whether the client's secret goes in the form, and not in a Basic header.
    pub secret_in_body: bool,
    /// The API that the token is for, as RFC 8707 names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The same, as Auth0 and others name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: Address,
    pub timeout: Span,
    /// Headers.
    pub credentials: Vec<(String, String)>,
    pub oauth: Option<OAuth>,
    pub ca_file: Option<String>,
    pub proxy: Option<String>,
    /// What its system takes from the environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Secret>,
    /// The parameters of the step that a read is for, as JSON.
    #[serde(skip)]
    pub step_params: String,
    /// For a call that a guard holds.
    #[serde(skip)]
    pub session: Option<WantedSession>,
}

/// The MCP session in which a call was made.
#[derive(Clone)]
pub struct WantedSession {
    /// `None` once a person has been told that it has ended.
    pub id: Option<Digest>,
    /// Whether the call may go in a new session if that one is over.
    pub may_be_new: bool,
    /// Whose a new session is, and what it answers to `roots/list`.
    pub client: Digest,
    pub roots: Option<String>,
}

impl Endpoint {
    pub fn new(address: Address, timeout: Span) -> Endpoint {
        Endpoint {
            address,
            timeout,
            credentials: Vec::new(),
            oauth: None,
            ca_file: None,
            proxy: None,
            secrets: Vec::new(),
            step_params: String::new(),
            session: None,
        }
    }

    pub fn with_bearer(mut self, token: Option<String>) -> Endpoint {
        self.credentials.extend(token.map(|token| ("authorization".into(), format!("Bearer {token}"))));
        self
    }

    pub fn url(&self) -> &str {
        self.address.url()
    }

    /// All that may decide whose account a call reaches.
    pub fn account(&self) -> Endpoint {
        let mut account = Endpoint { timeout: Span::ZERO, secrets: Vec::new(), ..self.clone() };
        if let Address::Program(program) = &mut account.address {
            program.env.retain(|name, _| !is_incidental(name));
        }
        account
    }

    /// The headers, and the variables of a program that look like credentials.
    pub fn proofs(&self) -> impl Iterator<Item = (&String, &String)> {
        let env = self.address.program().map(|program| &program.env);
        let headers = self.credentials.iter().map(|(name, value)| (name, value));
        headers.chain(env.into_iter().flatten().filter(|(name, _)| is_credential_name(name)))
    }

    /// Cuts all of its secrets.
    pub fn scrubber(&self) -> Scrubber {
        Scrubber::new(&self.all_secrets())
    }

    /// For the reply to the request whose text is `sent`. A value that the request or its step holds is on record already, and a probe may
    /// have to find it, so that is not cut.
    pub fn scrubber_for(&self, sent: &str) -> Scrubber {
        let decoded = percent_decode_str(sent).decode_utf8_lossy();
        let mut secrets = self.all_secrets();
        secrets.retain(|secret| !secret.is_in(sent) && !secret.is_in(&decoded) && !secret.is_in(&self.step_params));
        Scrubber::new(&secrets)
    }

    /// Also those that no contract names: an OAuth token, a guard's headers, and what a program inherits.
    fn all_secrets(&self) -> Vec<Secret> {
        let mut secrets = self.secrets.clone();
        for (name, value) in &self.credentials {
            if is_credential_name(name) {
                secrets.extend(Secret::of_value(name, value, true));
            }
        }
        if let Address::Program(program) = &self.address {
            for (name, value) in &program.env {
                let inherited = Secret::of_inherited(name, value);
                if !inherited.is_empty() && (is_credential_name(name) || !is_incidental(name)) {
                    secrets.extend(inherited);
                }
            }
        }
        secrets
    }
}

fn is_incidental(variable: &str) -> bool {
    INCIDENTAL_VARIABLES.split_whitespace().any(|glob| WildMatch::new(glob).matches(variable))
}
