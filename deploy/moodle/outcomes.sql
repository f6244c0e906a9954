-- Final results, from 28 days after a course's end. The course total's grade to pass decides them;
-- where it has none, `pass_percent` of its maximum does, unless that is 0.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
-- `enrolments` and `roles` are those of roster.sql, repeated so that each query runs alone.
enrolments AS (
    SELECT c.id AS course, ue.userid,
           -- A site may suspend enrolments as they run out.
           CASE WHEN ue.status <> 0 AND ue.timeend NOT BETWEEN 1 AND ue.timemodified
                THEN GREATEST(ue.timemodified, ue.timecreated)
                WHEN ue.status <> 0 OR ue.timeend BETWEEN 1 AND c.clock THEN ue.timeend
                WHEN e.status <> 0 THEN e.timemodified
                WHEN u.suspended = 1 THEN u.timemodified END AS stopped,
           -- To stop with the course, or to run out in its last week, is no withdrawal.
           CASE WHEN ue.status <> 0 AND ue.timeend NOT BETWEEN 1 AND ue.timemodified THEN c.enddate
                ELSE c.enddate - 7 * 86400 END AS finish
    FROM courses c
    JOIN mdl_enrol e ON e.courseid = c.id
    JOIN mdl_user_enrolments ue ON ue.enrolid = e.id
    JOIN mdl_user u ON u.id = ue.userid AND u.deleted = 0
),
-- A site may have its own student roles, which it lists as graded.
roles AS (
    SELECT r.id, CASE WHEN r.archetype IN ('teacher', 'editingteacher') THEN 'teacher'
                      WHEN r.archetype = 'manager' THEN 'manager'
                      WHEN r.archetype = 'student' OR EXISTS (
                          SELECT 1 FROM mdl_config WHERE name = 'gradebookroles'
                          AND CONCAT(',', value, ',') LIKE CONCAT('%,', r.id, ',%')
                      ) THEN 'student' END AS kind
    FROM mdl_role r
),
finished AS (
    SELECT c.id AS course, gi.id AS item, gi.gradetype, gi.grademin, gi.grademax,
           CASE WHEN gi.gradepass > 0 THEN gi.gradepass
                ELSE gi.grademin + (gi.grademax - gi.grademin) * given.pass_percent / 100
                END AS needed
    FROM courses c
    CROSS JOIN (SELECT 0 AS pass_percent) given
    JOIN mdl_grade_items gi ON gi.courseid = c.id AND gi.itemtype = 'course'
    WHERE c.enddate BETWEEN 1 AND c.clock - 28 * 86400
      AND (gi.gradepass > 0 OR given.pass_percent > 0)
      -- Where nobody has a total, the marks are kept elsewhere.
      AND EXISTS (SELECT 1 FROM mdl_grade_grades WHERE itemid = gi.id AND finalgrade IS NOT NULL)
),
students AS (
    SELECT n.course, n.userid,
           MIN(CASE WHEN n.stopped < n.finish THEN 1 ELSE 0 END) AS has_withdrawn
    FROM enrolments n
    JOIN mdl_context x ON x.contextlevel = 50 AND x.instanceid = n.course
    JOIN mdl_role_assignments ra ON ra.contextid = x.id AND ra.userid = n.userid
    JOIN roles r ON r.id = ra.roleid AND r.kind IS NOT NULL
    GROUP BY n.course, n.userid
    HAVING MAX(CASE WHEN r.kind = 'student' THEN 0 ELSE 1 END) = 0
)
SELECT f.course, s.userid AS student,
       CASE WHEN s.has_withdrawn = 1 THEN 'withdrawn'
            WHEN gg.finalgrade >= f.needed THEN 'pass' ELSE 'fail' END AS outcome,
       CASE WHEN s.has_withdrawn = 0 AND f.gradetype = 1
            THEN COALESCE(gg.finalgrade - f.grademin, 0) END AS score,
       f.grademax - f.grademin AS out_of
FROM finished f
JOIN students s ON s.course = f.course
LEFT JOIN mdl_grade_grades gg ON gg.itemid = f.item AND gg.userid = s.userid;
