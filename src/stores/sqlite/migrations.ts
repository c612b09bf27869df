/**
 * Migration n takes a database from format n - 1 to format n, which is kept in `user_version`.
 * A released migration never changes: add another.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE runs (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    key TEXT,
    input_digest TEXT,
    plan TEXT NOT NULL,
    shape TEXT NOT NULL,
    origin TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    status TEXT NOT NULL,
    seq INTEGER NOT NULL,
    head TEXT NOT NULL,
    owner TEXT,
    -- With an owner, when its lease ends. Without one, when the run next needs a worker.
    due_at INTEGER,
    mailbox TEXT,
    priority INTEGER,
    correlation TEXT,
    parent TEXT,
    tenant TEXT NOT NULL DEFAULT ''
  );
  CREATE UNIQUE INDEX runs_by_key ON runs (workflow, key, tenant) WHERE key IS NOT NULL;
  CREATE INDEX runs_of_tenant ON runs (tenant) WHERE tenant <> '';
  CREATE INDEX runs_due ON runs (due_at) WHERE due_at IS NOT NULL AND mailbox IS NULL;
  CREATE INDEX runs_queued ON runs (mailbox, priority DESC, n)
    WHERE mailbox IS NOT NULL AND owner IS NULL AND due_at IS NOT NULL;
  CREATE INDEX runs_correlated ON runs (correlation) WHERE correlation IS NOT NULL;
  CREATE INDEX runs_handed ON runs (parent) WHERE parent IS NOT NULL;
  CREATE INDEX runs_owned ON runs (owner) WHERE owner IS NOT NULL;
  CREATE INDEX runs_not_done ON runs (status) WHERE status <> 'done';
  -- A narrow copy for searches to read in place of the table. The planner takes it to order by n + 0.
  CREATE INDEX runs_named ON runs (n + 0, id, workflow, key, correlation, mailbox);

  CREATE TABLE entries (
    -- runs.n in the high 32 bits and the entry's seq in the low, so a journal needs no index.
    place INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    hash BLOB NOT NULL,
    events TEXT NOT NULL
  );

  CREATE TABLE snapshots (
    run INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    head TEXT NOT NULL,
    checksum TEXT NOT NULL,
    state TEXT NOT NULL
  );

  CREATE TABLE blobs (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
  -- Blobs that a run wrote ahead of the events that name them.
  CREATE TABLE blob_holds (run TEXT NOT NULL, hash BLOB NOT NULL, UNIQUE (run, hash));
  -- Blobs of pruned runs, until a sweep has found out whether anything else names them.
  CREATE TABLE doomed_blobs (hash BLOB NOT NULL UNIQUE, round TEXT NOT NULL);

  -- One row for each effect that holds, or has asked for, a resource.
  CREATE TABLE resource_claims (
    effect TEXT PRIMARY KEY,
    resource TEXT NOT NULL,
    run TEXT NOT NULL,
    held INTEGER NOT NULL DEFAULT 0,
    unknown INTEGER NOT NULL DEFAULT 0
  );
  CREATE UNIQUE INDEX resource_holders ON resource_claims (resource) WHERE held > 0;

  CREATE TABLE rate_limits (name TEXT PRIMARY KEY, next_turn INTEGER NOT NULL);

  CREATE TABLE pages (book TEXT NOT NULL, version INTEGER NOT NULL, key TEXT, text TEXT, PRIMARY KEY (book, version));
  CREATE UNIQUE INDEX pages_by_key ON pages (book, key) WHERE key IS NOT NULL;

  CREATE TABLE memories (
    tenant TEXT NOT NULL,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    expires_at INTEGER,
    text TEXT NOT NULL,
    PRIMARY KEY (tenant, space, key)
  );
  CREATE INDEX memories_expiring ON memories (expires_at) WHERE expires_at IS NOT NULL;

  -- Each update that a node of an unfinished run has made, and the text that it left.
  CREATE TABLE memory_deeds (
    deed TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    made_at INTEGER NOT NULL,
    review_at INTEGER NOT NULL,
    text TEXT
  );
  CREATE INDEX memory_deeds_due ON memory_deeds (review_at);

  -- Index n also has an FTS5 table search_terms_n and a vec0 table search_vectors_n, whose rowids are chunks' ids.
  CREATE TABLE search_indexes (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    model TEXT,
    dimensions INTEGER,
    UNIQUE (tenant, name)
  );
  CREATE TABLE search_sources (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    idx INTEGER NOT NULL,
    name TEXT NOT NULL,
    -- The version that was last begun, and the same again once it is whole.
    writing TEXT,
    version TEXT,
    note TEXT,
    metadata TEXT NOT NULL,
    UNIQUE (idx, name)
  );
  CREATE TABLE search_fields (
    idx INTEGER,
    field TEXT,
    type TEXT,
    value,
    source INTEGER,
    PRIMARY KEY (idx, field, type, value, source)
  ) WITHOUT ROWID;
  CREATE INDEX search_fields_of_source ON search_fields (source);
  CREATE TABLE search_chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL,
    digest TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    line INTEGER NOT NULL,
    page INTEGER,
    paragraph INTEGER,
    heading TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (source, digest)
  );
  CREATE TABLE search_unembedded (idx INTEGER, chunk INTEGER, PRIMARY KEY (idx, chunk)) WITHOUT ROWID;
  `,
];
