-- Every kind of object that is compared, as MariaDB has it.
CREATE TABLE customer (
    id int AUTO_INCREMENT PRIMARY KEY,
    email varchar(200) NOT NULL,
    name varchar(50) NOT NULL DEFAULT 'unknown',
    is_active tinyint(1) NOT NULL DEFAULT 1,
    bio text,
    age smallint,
    UNIQUE KEY by_email (email),
    KEY by_name (name),
    FULLTEXT KEY by_bio (bio),
    CONSTRAINT adult CHECK (age BETWEEN 18 AND 150)
);
CREATE TABLE sale (
    id bigint AUTO_INCREMENT PRIMARY KEY,
    customer_id int NOT NULL,
    referrer_id int,
    status enum('new', 'paid', 'void') NOT NULL DEFAULT 'new',
    total decimal(10,2),
    doubled decimal(11,2) AS (total * 2) STORED,
    note varchar(80),
    placed_at datetime(3) NOT NULL DEFAULT current_timestamp(3),
    changed_at timestamp NULL ON UPDATE current_timestamp,
    KEY by_day (placed_at, customer_id),
    CONSTRAINT buyer FOREIGN KEY (customer_id) REFERENCES customer (id) ON DELETE CASCADE,
    CONSTRAINT referrer FOREIGN KEY (referrer_id) REFERENCES customer (id) ON DELETE SET NULL
);
CREATE SEQUENCE invoice_no START WITH 100 NOCACHE;
CREATE VIEW open_sale AS SELECT id, total FROM sale WHERE status = 'new';
CREATE TRIGGER noted BEFORE INSERT ON sale FOR EACH ROW SET NEW.note = trim(NEW.note);
CREATE FUNCTION tax(amount decimal(10,2)) RETURNS decimal(10,2) DETERMINISTIC RETURN amount * 0.2;
CREATE PROCEDURE tidy() DELETE FROM sale WHERE status = 'void';

INSERT INTO customer (email, age) VALUES ('a@example.com', 30), ('b@example.com', NULL), ('c@example.com', 40);
INSERT INTO sale (customer_id, total) VALUES (1, 5), (2, 7.5), (2, 1);
DELETE FROM sale WHERE id = 3;
SELECT nextval(invoice_no), nextval(invoice_no);
