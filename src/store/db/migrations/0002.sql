-- The version of the rows that follow from each chain's events. A writer reads it as it locks the chain's head.
-- The first release names no value for it, so a process of that release can add nothing to an upgraded store.
ALTER TABLE chains ADD COLUMN rows_version BIGINT NOT NULL DEFAULT 1;

-- The tokens of each OAuth grant, which all workers share. They follow from no event.
CREATE TABLE oauth_tokens (
    id       TEXT PRIMARY KEY,      -- a keyed hash of the server, the client and its credential
    renewals BIGINT NOT NULL,       -- how often the server has been asked, which orders two copies
    sealed   TEXT NOT NULL,         -- encrypted, and empty before the first renewal
    lease    TEXT NOT NULL          -- a random id while one process renews them
);

-- The commitment of the payload that holds an event's free text, or empty. The body has it too.
ALTER TABLE events ADD COLUMN texts TEXT NOT NULL DEFAULT '';
CREATE INDEX decisions_refused ON decisions (run) WHERE state = 'refused';

-- The sealed index of each tenant's chain, as the nodes of a Merkle tree and the layers on top of it. Its root is sealed with the chain's head.
ALTER TABLE chains ADD COLUMN index_root TEXT NOT NULL DEFAULT '';
ALTER TABLE chains ADD COLUMN index_mac TEXT NOT NULL DEFAULT '';
ALTER TABLE chains ADD COLUMN index_layers BIGINT NOT NULL DEFAULT 0;
CREATE TABLE index_nodes (
    id   TEXT PRIMARY KEY,          -- the chain, a slash, and a node's path or a layer's depth
    body TEXT NOT NULL
);

-- The index holds these counts, where a writer of the database cannot lower them.
DROP INDEX steps_by_policy;
ALTER TABLE steps DROP COLUMN policy;
ALTER TABLE steps DROP COLUMN amount;
ALTER TABLE steps DROP COLUMN counts_until;
ALTER TABLE tickets DROP COLUMN max_calls;
ALTER TABLE tickets DROP COLUMN spent;
ALTER TABLE tickets DROP COLUMN revoked;
DROP TABLE reads;

-- Nothing queries these.
ALTER TABLE steps DROP COLUMN parent;
ALTER TABLE steps DROP COLUMN revision;
ALTER TABLE steps DROP COLUMN target;

-- One outbox for agents' webhooks and for bursts of alerts.
CREATE TABLE outbox (
    id        TEXT PRIMARY KEY,
    channel   TEXT NOT NULL,
    recipient TEXT NOT NULL,        -- an agent or a sink
    run       TEXT NOT NULL,        -- empty for alerts
    queued_at BIGINT NOT NULL,
    due_at    BIGINT NOT NULL,
    trouble   TEXT NOT NULL DEFAULT ''
);
CREATE INDEX outbox_due ON outbox (channel, recipient, due_at);
INSERT INTO outbox (id, channel, recipient, run, queued_at, due_at)
    SELECT 'msg_' || run || '_' || CAST(n AS TEXT), 'webhook', agent, run, ended_at, due_at FROM notices;
INSERT INTO outbox (id, channel, recipient, run, queued_at, due_at, trouble)
    SELECT message, 'alerts', MIN(sink), '', MIN(raised_at), MIN(due_at), MAX(trouble) FROM alerts
    WHERE delivered = 0 AND message <> '' GROUP BY message;
DROP TABLE notices;
ALTER TABLE alerts DROP COLUMN due_at;
ALTER TABLE alerts DROP COLUMN trouble;

-- One row for each write and each undo, for the table of writes. No send is ever based on these rows.
CREATE TABLE writes (
    id           TEXT PRIMARY KEY,
    run          TEXT NOT NULL,
    tenant       TEXT NOT NULL,
    at           BIGINT NOT NULL,   -- when it was sent, or else asked for
    sent_at      BIGINT NOT NULL,
    action       TEXT NOT NULL,
    system       TEXT NOT NULL,
    tier         TEXT NOT NULL,
    target       TEXT NOT NULL,
    title        TEXT NOT NULL,
    behalf       TEXT NOT NULL,
    agent        TEXT NOT NULL,     -- or the operator who asked for it
    approvers    TEXT NOT NULL,     -- each with a space before and after it
    policy       TEXT NOT NULL,
    allowed_by   TEXT NOT NULL,
    currency     TEXT NOT NULL,
    amount       BIGINT NOT NULL,   -- in minor units
    worth        BIGINT NOT NULL,   -- its size in ten-thousandths of a whole unit
    state        TEXT NOT NULL,
    note         TEXT NOT NULL,
    asserted     BIGINT NOT NULL,
    external_id  TEXT NOT NULL,
    case_id      TEXT NOT NULL,
    batch        TEXT NOT NULL,
    undo         TEXT NOT NULL,
    being_undone BIGINT NOT NULL,
    kept         BIGINT NOT NULL,   -- 1 while the store has its payloads
    undoes       TEXT NOT NULL,
    corrects     TEXT NOT NULL,
    params       TEXT NOT NULL      -- the commitment to them
);
CREATE INDEX writes_by_time ON writes (at, id);
CREATE INDEX writes_by_run ON writes (run);
CREATE INDEX writes_by_agent ON writes (agent, at);
CREATE INDEX writes_by_action ON writes (action, at);
CREATE INDEX writes_by_worth ON writes (worth, at);
CREATE INDEX writes_by_state ON writes (state) WHERE state <> 'succeeded';
CREATE INDEX writes_correcting ON writes (corrects) WHERE corrects <> '';

-- What a write is found by. Its parameters give words only while the store has them.
CREATE TABLE words (
    run  TEXT NOT NULL,
    word TEXT NOT NULL,
    step TEXT NOT NULL,
    PRIMARY KEY (run, word, step)
);
CREATE INDEX words_by_word ON words (word, step);

-- A masked value is found by a keyed hash, which leaves the store with it.
ALTER TABLE vault ADD COLUMN search_hash TEXT NOT NULL DEFAULT '';
CREATE INDEX vault_by_search_hash ON vault (search_hash);

-- A run is leased to one worker for as long as that worker is alive. This follows from no event.
ALTER TABLE runs ADD COLUMN worker TEXT NOT NULL DEFAULT '';
-- The system that a run's next task is for, by which a worker shares out its slots.
ALTER TABLE runs ADD COLUMN due_system TEXT NOT NULL DEFAULT '';

-- Since when a system has answered 429, or zero.
ALTER TABLE barriers ADD COLUMN throttled_since BIGINT NOT NULL DEFAULT 0;

CREATE INDEX cases_by_agent ON cases (agent) WHERE open = 1;

-- Who can take an open case further: the role, the groups that it still waits for, whether only those count, and the
-- people who cannot approve it. In a list, each name has a space on both sides.
ALTER TABLE cases ADD COLUMN asked_role TEXT NOT NULL DEFAULT '';
ALTER TABLE cases ADD COLUMN asked_groups TEXT NOT NULL DEFAULT '';
ALTER TABLE cases ADD COLUMN only_groups BIGINT NOT NULL DEFAULT 0;
ALTER TABLE cases ADD COLUMN not_asked TEXT NOT NULL DEFAULT '';
CREATE INDEX cases_of_someone ON cases (tenant) WHERE open = 1 AND (holder <> '' OR asked_groups <> '');

-- When a chain's last event was recorded. It only saves a writer from reading that event.
ALTER TABLE chains ADD COLUMN recorded_at BIGINT NOT NULL DEFAULT 9223372036854775807;

-- A probe on its way to an agent's own process, or its answer on the way back. It follows from no event.
CREATE TABLE caller_probes (
    id       TEXT PRIMARY KEY,
    tenant   TEXT NOT NULL,
    agent    TEXT NOT NULL,
    action   TEXT NOT NULL,
    state    TEXT NOT NULL,         -- asked, taken or answered
    sealed   TEXT NOT NULL,         -- the question, and then the answer, encrypted
    asked_at BIGINT NOT NULL
);
CREATE INDEX steps_open_undos ON steps (tenant, action) WHERE role = 'undo' AND state IN ('queued', 'in_doubt');
