-- The dates of each course that has not ended, or ended in the last `days` days.
-- The site's latest visit stands for "now", which each database spells in its own way.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
)
SELECT c.id AS course, c.fullname AS title,
       NULLIF(c.startdate, 0) AS start_date, NULLIF(c.enddate, 0) AS end_date
FROM courses c;
