-- All that is marked or handed in. An activity has its course module's id, as in the feed and the
-- log; any other column of the gradebook is `item-` and its id.
-- Hidden or restricted work is optional. Work whose handing in marks.sql cannot see is offline.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
activities AS (
    SELECT 'assign' AS kind, id, name, duedate AS due, grade, nosubmissions AS offline
    FROM mdl_assign
    UNION ALL
    SELECT 'quiz', id, name, timeclose, grade, 0 FROM mdl_quiz
    UNION ALL
    SELECT 'workshop', id, name, submissionend, grade, 0 FROM mdl_workshop
),
work AS (
    SELECT c.id AS course, CONCAT(cm.id, '') AS assessment, cm.id AS module, a.name AS title, a.due,
           CASE WHEN a.grade > 0 THEN a.grade END AS out_of, a.offline
    FROM courses c
    JOIN mdl_course_modules cm ON cm.course = c.id
    JOIN mdl_modules m ON m.id = cm.module
    JOIN activities a ON a.kind = m.name AND a.id = cm.instance
    UNION ALL
    SELECT c.id,
           CASE WHEN gi.itemnumber = 0 AND cm.id IS NOT NULL THEN CONCAT(cm.id, '')
                ELSE CONCAT('item-', gi.id) END,
           cm.id, gi.itemname,
           -- Each kind of activity keeps its deadline in its own way, and copies it to the calendar.
           (SELECT MAX(timestart) FROM mdl_event
            WHERE courseid = c.id AND modulename = gi.itemmodule AND instance = gi.iteminstance
              AND groupid = 0 AND eventtype IN ('due', 'close')),
           CASE WHEN gi.gradetype = 1 THEN NULLIF(gi.grademax - gi.grademin, 0) END, 1
    FROM courses c
    JOIN mdl_grade_items gi ON gi.courseid = c.id
    LEFT JOIN mdl_modules m ON m.name = gi.itemmodule
    LEFT JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = gi.iteminstance
    WHERE gi.gradetype IN (1, 2) AND gi.outcomeid IS NULL AND COALESCE(gi.calculation, '') = ''
      AND (gi.itemtype = 'manual' OR (gi.itemtype = 'mod' AND NOT (
          gi.itemnumber = 0 AND gi.itemmodule IN ('assign', 'quiz', 'workshop'))))
)
SELECT w.course, w.assessment, w.title, NULLIF(w.due, 0) AS due,
       CASE WHEN w.out_of > 0 THEN w.out_of ELSE 1 END AS weight, w.out_of,
       CASE WHEN cm.visible = 0 OR cm.deletioninprogress = 1 OR cm.availability LIKE '%"type"%'
                 OR section.availability LIKE '%"type"%' THEN 1 ELSE 0 END AS optional,
       w.offline
FROM work w
LEFT JOIN mdl_course_modules cm ON cm.id = w.module
LEFT JOIN mdl_course_sections section ON section.id = cm.section;
