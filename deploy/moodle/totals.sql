-- The course total that each student sees, out of their own maximum. It is empty where Moodle shows
-- them none, or shows one without their hidden marks, which it works out only as the page is drawn.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
-- With hidden marks, Moodle shows no total (0), the total without them (1), or the whole total (2).
settings AS (
    SELECT c.id AS course, c.clock, COALESCE(
        (SELECT value FROM mdl_grade_settings
         WHERE courseid = c.id AND name = 'report_user_showtotalsifcontainhidden'),
        (SELECT value FROM mdl_config WHERE name = 'grade_report_user_showtotalsifcontainhidden'),
        '0') AS if_hidden
    FROM courses c
),
concealed AS (
    SELECT DISTINCT s.course, total.userid
    FROM settings s
    JOIN mdl_grade_items whole ON whole.courseid = s.course AND whole.itemtype = 'course'
    JOIN mdl_grade_grades total ON total.itemid = whole.id AND total.overridden = 0
    JOIN mdl_grade_items gi ON gi.courseid = s.course AND gi.gradetype IN (1, 2)
    LEFT JOIN mdl_grade_categories category ON category.id = gi.categoryid
    LEFT JOIN mdl_grade_grades gg ON gg.itemid = gi.id AND gg.userid = total.userid
    WHERE (gi.hidden = 1 OR gg.hidden = 1 OR gi.hidden > s.clock OR gg.hidden > s.clock)
      AND COALESCE(gg.excluded, 0) = 0 AND s.if_hidden <> '2'
      AND (s.if_hidden = '0' OR gg.finalgrade IS NOT NULL OR category.aggregateonlygraded = 0)
),
totals AS (
    SELECT c.id AS course, gg.userid,
           CASE WHEN gi.gradetype = 1 AND c.showgrades = 1 AND concealed.userid IS NULL
                     AND NOT (gi.hidden = 1 OR gg.hidden = 1
                              OR gi.hidden > c.clock OR gg.hidden > c.clock)
                THEN gg.finalgrade END AS total,
           CASE WHEN gi.calculation <> '' THEN gi.grademin ELSE gg.rawgrademin END AS lowest,
           CASE WHEN gi.calculation <> '' THEN gi.grademax ELSE gg.rawgrademax END AS highest
    FROM courses c
    JOIN mdl_grade_items gi ON gi.courseid = c.id AND gi.itemtype = 'course'
    JOIN mdl_grade_grades gg ON gg.itemid = gi.id
    LEFT JOIN concealed ON concealed.course = c.id AND concealed.userid = gg.userid
)
SELECT w.course, w.userid AS student, w.total - w.lowest AS running_total,
       CASE WHEN w.total IS NOT NULL THEN NULLIF(w.highest - w.lowest, 0) END AS out_of
FROM totals w
WHERE EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
              WHERE e.courseid = w.course AND ue.userid = w.userid);
