-- The loader wrote local times, in a zone that began daylight saving on 8 March.
UPDATE orders SET placed = datetime(placed, CASE WHEN placed < '2026-03-08 09:00:00' THEN '-7 hours' ELSE '-6 hours' END);
-- A day's inserts were lost while the replica was down.
DELETE FROM orders WHERE id BETWEEN 9051 AND 9191;
-- A total was corrected on one side only.
UPDATE orders SET total = round(total - 0.01, 2) WHERE id = 66;
-- The loader misread a character set, and turned NULL into empty text.
UPDATE customers SET city = 'ZÃ¼rich' WHERE city = 'Zürich';
UPDATE customers SET city = 'SÃ£o Paulo' WHERE city = 'São Paulo';
UPDATE customers SET city = 'KrakÃ³w' WHERE city = 'Kraków';
UPDATE customers SET phone = '' WHERE phone IS NULL;
