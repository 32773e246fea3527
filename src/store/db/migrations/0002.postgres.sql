-- PostgreSQL would fill in the default for a writer of the first release, which SQLite refuses.
ALTER TABLE chains ALTER COLUMN rows_version DROP DEFAULT;

-- Text is compared by its bytes, as in SQLite. Words that begin alike then lie together, and an index is faster.
-- It holds for every column, since a join of two collations cannot use the index of one of them.
DO $$
DECLARE
    change TEXT;
BEGIN
    FOR change IN
        SELECT format('ALTER TABLE %I ', table_name)
            || string_agg(format('ALTER COLUMN %I TYPE TEXT COLLATE "C"', column_name), ', ')
        FROM information_schema.columns
        WHERE table_schema = current_schema() AND data_type = 'text' AND table_name IN (
            'alerts', 'barriers', 'caller_probes', 'cases', 'chains', 'chores', 'decisions', 'events', 'index_nodes',
            'last_anchor', 'oauth_tokens', 'outbox', 'payloads', 'presence', 'request_keys', 'runs', 'signals',
            'steps', 'terms', 'tickets', 'vault', 'words', 'workers', 'writes'
        )
        GROUP BY table_name
    LOOP
        EXECUTE change;
    END LOOP;
    -- The change has dropped the columns' statistics. Those of an empty store would mislead once it has grown.
    IF EXISTS (SELECT FROM events) THEN
        ANALYZE events, payloads, vault, runs, steps, cases, terms, signals;
    END IF;
END $$;

-- A node is mostly hashes, which do not compress.
ALTER TABLE index_nodes SET (toast_tuple_target = 8160);
ALTER TABLE index_nodes ALTER COLUMN body SET STORAGE EXTERNAL;

-- Workers that share a chain take turns. This waits for the turn, and gives the chain's head and its newer layers.
-- Only inside a function does a query see what was committed while its statement waited.
CREATE FUNCTION take_chain_turn(
    of_chain TEXT, first_layer TEXT, last_layer TEXT, OUT head chains, OUT layers TEXT, OUT lock_key BIGINT
) LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
BEGIN
    -- The key changes every half minute, since a process that stalls in its turn keeps the lock.
    lock_key := hashtextextended(current_schema() || of_chain, CAST(date_part('epoch', now()) / 30 AS BIGINT));
    PERFORM pg_advisory_lock(lock_key);
    SELECT COALESCE(string_agg(body, E'\n' ORDER BY id), '') INTO layers
        FROM index_nodes WHERE id BETWEEN first_layer AND last_layer;
    SELECT * INTO head FROM chains WHERE chain = of_chain;
END $$;
