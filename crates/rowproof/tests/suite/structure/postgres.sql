-- Every kind of object that is compared, as PostgreSQL has it.
CREATE TYPE mood AS ENUM ('new', 'paid', 'void');
CREATE DOMAIN money_amount AS numeric(10,2) CHECK (VALUE >= 0);
CREATE SEQUENCE invoice_no START 100;
CREATE SEQUENCE countdown INCREMENT -1 MAXVALUE -1;
CREATE FUNCTION tax(amount numeric) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT amount * 0.2';
CREATE FUNCTION tax(amount numeric, rate numeric) RETURNS numeric IMMUTABLE LANGUAGE sql AS 'SELECT amount * rate';
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.changed_at = now(); RETURN NEW; END $$;
CREATE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 1';

CREATE TABLE customer (
    id serial PRIMARY KEY,
    email varchar(200) NOT NULL UNIQUE,
    name text NOT NULL DEFAULT 'unknown',
    tags text[],
    age smallint CONSTRAINT adult CHECK (age BETWEEN 18 AND 150)
);
CREATE UNIQUE INDEX customer_folded ON customer (lower(email));
CREATE INDEX customer_tags ON customer USING gin (tags);

CREATE TABLE sale (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id integer NOT NULL CONSTRAINT buyer REFERENCES customer ON DELETE CASCADE,
    referrer_id integer CONSTRAINT referrer REFERENCES customer ON DELETE SET NULL DEFERRABLE INITIALLY DEFERRED,
    status mood NOT NULL DEFAULT 'new',
    total money_amount,
    doubled numeric GENERATED ALWAYS AS (total * 2) STORED,
    note varchar(80),
    during tsrange,
    placed_at timestamptz NOT NULL DEFAULT now(),
    changed_at timestamp(3),
    CONSTRAINT taxed CHECK (tax(total) < 1000),
    CONSTRAINT no_overlap EXCLUDE USING gist (during WITH &&)
);
CREATE INDEX sale_by_day ON sale (placed_at DESC, customer_id) INCLUDE (total);
CREATE INDEX sale_open ON sale (customer_id) WHERE status = 'new';
CREATE TRIGGER stamped BEFORE UPDATE ON sale FOR EACH ROW EXECUTE FUNCTION stamp();

CREATE TABLE event (id integer NOT NULL, day date NOT NULL, what text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE event_2024 PARTITION OF event FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE event_2025 PARTITION OF event FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE INDEX event_what ON event (what);
CREATE INDEX event_2024_day ON event_2024 (day);

CREATE TABLE document (id integer NOT NULL, pages integer CHECK (pages > 0));
CREATE TABLE letter (sender text) INHERITS (document);

CREATE VIEW open_sale AS SELECT id, total FROM sale WHERE status = 'new';
CREATE MATERIALIZED VIEW spend AS SELECT customer_id, sum(total) AS total FROM sale GROUP BY 1;
CREATE UNIQUE INDEX spend_key ON spend (customer_id);

-- A schema that has no table.
CREATE SCHEMA api;
CREATE FUNCTION api.version() RETURNS integer LANGUAGE sql AS 'SELECT 3';

INSERT INTO customer (email, age) VALUES ('a@example.com', 30), ('b@example.com', NULL), ('c@example.com', 40);
INSERT INTO sale (customer_id, total) VALUES (1, 5), (2, 7.5), (2, 1);
DELETE FROM sale WHERE id = 3;
INSERT INTO event VALUES (1, '2024-05-01', 'opened');
SELECT nextval('invoice_no'), nextval('invoice_no'), nextval('countdown'), nextval('countdown');
REFRESH MATERIALIZED VIEW spend;
