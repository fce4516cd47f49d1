-- 1,000 customers and 20,000 orders, for PostgreSQL or MariaDB.
CREATE TABLE customers (id integer PRIMARY KEY, name varchar(40) NOT NULL, city varchar(40) NOT NULL, phone varchar(20));
CREATE TABLE orders (
    id integer PRIMARY KEY,
    customer_id integer NOT NULL,
    status varchar(10) NOT NULL,
    total decimal(10, 2) NOT NULL,
    placed date NOT NULL
);

INSERT INTO customers
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
SELECT n, concat('Customer ', n), CASE n % 8 WHEN 1 THEN 'Zürich' ELSE 'Leeds' END,
    CASE WHEN n % 3 > 0 THEN concat('555-', 1000 + n) END
FROM numbers;

INSERT INTO orders
SELECT (batch.id - 1) * 1000 + customers.id, customers.id, 'paid', customers.id / 10.0,
    CASE WHEN batch.id <= 15 THEN DATE '2026-03-01' ELSE DATE '2026-03-02' END
FROM customers batch, customers WHERE batch.id <= 20 ORDER BY 1;
