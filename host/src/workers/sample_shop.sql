-- The sample shop. Its rows come from arithmetic, so they are the same everywhere and describe nobody.

CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  email TEXT NOT NULL UNIQUE,
  phone TEXT,
  city TEXT NOT NULL,
  signup_date TEXT NOT NULL
);

CREATE TABLE products (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  category TEXT NOT NULL,
  price REAL NOT NULL
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers(id),
  product_id INTEGER NOT NULL REFERENCES products(id),
  quantity INTEGER NOT NULL DEFAULT 1,
  amount REAL NOT NULL,
  order_date TEXT NOT NULL
);

CREATE INDEX orders_by_customer ON orders(customer_id);

INSERT INTO products VALUES
  (1, 'Kettle', 'Kitchen', 32.5), (2, 'Teapot', 'Kitchen', 18.0), (3, 'Chef''s knife', 'Kitchen', 54.75),
  (4, 'Desk lamp', 'Office', 27.25), (5, 'Notebook', 'Office', 4.5), (6, 'Fountain pen', 'Office', 21.0),
  (7, 'Trowel', 'Garden', 9.75), (8, 'Watering can', 'Garden', 14.5);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30)
INSERT INTO customers
SELECT i, 'Customer ' || i, 'customer' || i || '@example.com', iif(i % 7, format('555-01%02d', i), NULL),
       '["Lisbon", "Nairobi", "Osaka", "Oslo", "Quito"]' ->> (i * i % 13 % 5), date('2023-01-01', (i * 11) || ' days')
FROM n;

WITH RECURSIVE n(i, seed) AS (SELECT 1, 7 UNION ALL SELECT i + 1, seed * 75 % 65537 FROM n WHERE i < 200)
INSERT INTO orders
SELECT i, seed % 30 + 1, products.id, seed % 7 / 2 + 1, price * (seed % 7 / 2 + 1), date('2024-01-01', (i * 9 / 5) || ' days')
FROM n JOIN products ON products.id = seed / 31 % 8 + 1;
