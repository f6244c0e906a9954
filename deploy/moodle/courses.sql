-- The dates and category of each course that has not ended, or ended in the last `days` days.
-- The site's latest visit stands for "now", which each database spells in its own way.
WITH RECURSIVE scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
-- A semicolon or a bar would make a list of a name, and " / " stands between a category and its own.
named AS (
    SELECT id, parent, REPLACE(REPLACE(REPLACE(name, ';', ','), '|', '/'), ' / ', '/') AS name
    FROM mdl_course_categories
),
categories AS (
    -- MySQL takes the column's width from these first rows.
    SELECT id, RTRIM(RPAD(name, 400, ' ')) AS path FROM named WHERE parent = 0
    UNION ALL
    SELECT own.id, LEFT(CONCAT(above.path, ' / ', own.name), 400)
    FROM named own JOIN categories above ON above.id = own.parent
)
SELECT c.id AS course, c.fullname AS title,
       NULLIF(c.startdate, 0) AS start_date, NULLIF(c.enddate, 0) AS end_date,
       categories.path AS department
FROM courses c LEFT JOIN categories ON categories.id = c.category;
