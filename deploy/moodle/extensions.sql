-- Each student's own due date, as Moodle works it out: an extension, or else their own override,
-- or else their group's. An override with no deadline, or an excluded mark, exempts them.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
dates AS (
    SELECT 'assign' AS kind, assignment AS id, userid, extensionduedate AS due,
           1 AS precedence, 0 AS tiebreak
    FROM mdl_assign_user_flags WHERE extensionduedate > 0
    UNION ALL
    -- An assignment takes the first override whole, even one that leaves the class's date alone.
    SELECT 'assign', o.assignid, COALESCE(o.userid, gm.userid), o.duedate,
           CASE WHEN o.userid IS NULL THEN 3 ELSE 2 END, o.sortorder
    FROM mdl_assign_overrides o LEFT JOIN mdl_groups_members gm ON gm.groupid = o.groupid
    UNION ALL
    -- A quiz takes the most lenient of the groups' dates.
    SELECT 'quiz', o.quiz, COALESCE(o.userid, gm.userid), o.timeclose,
           CASE WHEN o.userid IS NOT NULL THEN 2 WHEN o.timeclose = 0 THEN 3 ELSE 4 END, -o.timeclose
    FROM mdl_quiz_overrides o LEFT JOIN mdl_groups_members gm ON gm.groupid = o.groupid
    WHERE o.timeclose IS NOT NULL
),
choices AS (
    SELECT c.id AS course, CONCAT(cm.id, '') AS assessment, d.userid, d.due, d.precedence, d.tiebreak
    FROM dates d
    JOIN mdl_modules m ON m.name = d.kind
    JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = d.id
    JOIN courses c ON c.id = cm.course
    UNION ALL
    SELECT c.id,
           CASE WHEN gi.itemnumber = 0 AND cm.id IS NOT NULL THEN CONCAT(cm.id, '')
                ELSE CONCAT('item-', gi.id) END,
           gg.userid, 0, 0, 0
    FROM courses c
    JOIN mdl_grade_items gi ON gi.courseid = c.id AND gi.itemtype IN ('mod', 'manual')
    JOIN mdl_grade_grades gg ON gg.itemid = gi.id AND gg.excluded > 0
    LEFT JOIN mdl_modules m ON m.name = gi.itemmodule
    LEFT JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = gi.iteminstance
)
SELECT w.course, w.assessment, w.userid AS student, NULLIF(w.due, 0) AS due,
       CASE WHEN w.due = 0 THEN 1 ELSE 0 END AS exempt
FROM (
    SELECT choices.*, ROW_NUMBER() OVER (PARTITION BY assessment, userid
                                         ORDER BY precedence, tiebreak) AS place
    FROM choices
) w
WHERE w.place = 1
  AND EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
              WHERE e.courseid = w.course AND ue.userid = w.userid);
