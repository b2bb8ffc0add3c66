-- One round of inserts, joins, sorts and updates. The benchmark repeats it.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT);
CREATE INDEX by_item ON orders(item);
INSERT INTO customers SELECT value, printf('customer %d', value * 7919 % 1000) FROM generate_series(1, 500);
INSERT INTO orders
    SELECT value, value * 31 % 500 + 1, 'item-' || (value * 7919 % 3000), value / 7.0 FROM generate_series(1, 12000);
SELECT name, count(*), round(sum(price)) FROM orders JOIN customers ON customers.id = customer
    WHERE item LIKE '%7%' GROUP BY name ORDER BY 3 DESC LIMIT 3;
UPDATE orders SET item = upper(item) WHERE id % 5 = 0;
SELECT count(DISTINCT item), max(price) FROM orders;
DROP TABLE orders;
DROP TABLE customers;
