-- For two weeks of March, the loader wrote local times, in a zone that began daylight saving on the 8th.
UPDATE orders SET placed = datetime(placed, iif(placed < '2026-03-08 09:00:00', '-7 hours', '-6 hours'))
WHERE placed BETWEEN '2026-03-01' AND '2026-03-15';
-- A day's inserts were lost while the replica was down.
DELETE FROM orders WHERE id BETWEEN 4385 AND 4525;
-- A total was corrected on one side only.
UPDATE orders SET total = round(total - 0.01, 2) WHERE id = 66;
-- The loader misread a character set, and turned NULL into empty text.
UPDATE customers SET city = 'ZÃ¼rich' WHERE city = 'Zürich';
UPDATE customers SET phone = '' WHERE phone IS NULL;
