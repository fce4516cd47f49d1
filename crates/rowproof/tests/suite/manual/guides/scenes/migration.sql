-- The MariaDB database that pgloader migrates.
CREATE TABLE customers (
    id int AUTO_INCREMENT PRIMARY KEY,
    email varchar(60) NOT NULL,
    tier tinyint(1) NOT NULL
);
CREATE TABLE orders (
    id int AUTO_INCREMENT PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers (id),
    total decimal(10, 2) NOT NULL CHECK (total >= 0),
    placed datetime NOT NULL
);
INSERT INTO customers SELECT seq, concat('c', seq, '@example.com'), IF(seq % 25 = 0, 2, seq % 2) FROM seq_1_to_1000;
INSERT INTO orders SELECT seq, 1 + seq % 1000, seq / 100, '2026-03-01' + INTERVAL seq MINUTE FROM seq_1_to_2000;
