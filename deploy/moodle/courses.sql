-- The dates of each course that has not ended, or ended in the last 180 days.
-- The site's latest visit stands for "now", which each database spells in its own way.
SELECT c.id AS course, c.fullname AS title,
       NULLIF(c.startdate, 0) AS start_date, NULLIF(c.enddate, 0) AS end_date
FROM mdl_course c
WHERE c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400);
