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

-- The sealed index of each tenant's chain, as the nodes of a Merkle tree. Its root is sealed with the chain's head.
ALTER TABLE chains ADD COLUMN index_root TEXT NOT NULL DEFAULT '';
ALTER TABLE chains ADD COLUMN index_mac TEXT NOT NULL DEFAULT '';
CREATE TABLE index_nodes (
    id   TEXT PRIMARY KEY,          -- the chain, a slash, and the node's path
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
