-- What each enrolled person has handed in, and the mark that they can see. A mark that is hidden,
-- unreleased or excluded, or that waits for a marker, is `withheld`, and its number stays in Moodle.
WITH scope AS (SELECT MAX(lastaccess) AS clock, 180 AS days FROM mdl_user),
courses AS (
    SELECT c.*, scope.clock FROM mdl_course c CROSS JOIN scope
    WHERE c.id <> 1 AND (c.enddate = 0 OR c.enddate > scope.clock - scope.days * 86400)
),
modules AS (
    SELECT cm.course, cm.id, m.name AS kind, cm.instance, cm.visible
    FROM courses c
    JOIN mdl_course_modules cm ON cm.course = c.id
    JOIN mdl_modules m ON m.id = cm.module
),
-- `pending` is the time of marking that the gradebook does not show yet.
work AS (
    SELECT cm.course, cm.id, s.userid, s.timemodified AS submitted, 0 AS pending
    FROM modules cm JOIN mdl_assign_submission s ON s.assignment = cm.instance
    WHERE cm.kind = 'assign' AND s.status = 'submitted' AND s.userid <> 0
    UNION ALL
    SELECT cm.course, cm.id, gm.userid, s.timemodified, 0
    FROM modules cm JOIN mdl_assign_submission s ON s.assignment = cm.instance
    JOIN mdl_groups_members gm ON gm.groupid = s.groupid
    WHERE cm.kind = 'assign' AND s.status = 'submitted' AND s.userid = 0
    UNION ALL
    -- Those who are not in exactly one of a group assignment's groups share its default group.
    SELECT cm.course, cm.id, ue.userid, s.timemodified, 0
    FROM modules cm JOIN mdl_assign a ON a.id = cm.instance
    JOIN mdl_assign_submission s ON s.assignment = a.id
    JOIN mdl_enrol e ON e.courseid = cm.course
    JOIN mdl_user_enrolments ue ON ue.enrolid = e.id
    WHERE cm.kind = 'assign' AND s.status = 'submitted' AND s.userid = 0 AND s.groupid = 0
      AND 1 <> (SELECT COUNT(*) FROM mdl_groups g JOIN mdl_groups_members gm ON gm.groupid = g.id
                WHERE g.courseid = cm.course AND gm.userid = ue.userid
                  AND (a.teamsubmissiongroupingid = 0 OR g.id IN (
                      SELECT groupid FROM mdl_groupings_groups
                      WHERE groupingid = a.teamsubmissiongroupingid)))
    UNION ALL
    SELECT cm.course, cm.id, g.userid, NULL, g.timemodified
    FROM modules cm JOIN mdl_assign a ON a.id = cm.instance
    JOIN mdl_assign_grades g ON g.assignment = a.id AND g.grade >= 0
    LEFT JOIN mdl_assign_user_flags f ON f.assignment = a.id AND f.userid = g.userid
    WHERE cm.kind = 'assign' AND CASE WHEN a.markingworkflow = 1
                                      THEN COALESCE(f.workflowstate, '') <> 'released'
                                      ELSE a.blindmarking = 1 AND a.revealidentities = 0 END
    UNION ALL
    SELECT cm.course, cm.id, qa.userid, qa.timefinish,
           CASE WHEN qa.sumgrades IS NULL THEN qa.timefinish ELSE 0 END
    FROM modules cm JOIN mdl_quiz_attempts qa ON qa.quiz = cm.instance
    WHERE cm.kind = 'quiz' AND qa.timefinish > 0 AND qa.preview = 0
    UNION ALL
    SELECT cm.course, cm.id, s.authorid, s.timecreated, 0
    FROM modules cm JOIN mdl_workshop_submissions s ON s.workshopid = cm.instance
    WHERE cm.kind = 'workshop' AND s.example = 0
),
grades AS (
    SELECT c.id AS course, gg.userid, gg.overridden,
           CASE WHEN gi.itemnumber = 0 AND cm.id IS NOT NULL THEN CONCAT(cm.id, '')
                ELSE CONCAT('item-', gi.id) END AS assessment,
           CASE WHEN gi.itemnumber = 0 AND cm.id IS NOT NULL THEN NULL ELSE gi.itemname END AS title,
           -- A scale's words, such as Pass and Merit, are no share of a maximum.
           CASE WHEN gi.gradetype = 1 THEN gg.finalgrade - gi.grademin END AS score,
           gi.grademax - gi.grademin AS out_of,
           -- `hidden` is 1, or the time until which the mark is hidden.
           CASE WHEN gi.hidden = 1 OR gg.hidden = 1 OR gi.hidden > c.clock OR gg.hidden > c.clock
                     OR gg.excluded > 0 OR cm.visible = 0 OR (cm.id IS NULL AND c.showgrades = 0)
                THEN 1 ELSE 0 END AS hidden,
           GREATEST(gi.hidden, gg.hidden) AS shown,
           COALESCE(gg.timemodified, gg.timecreated, gi.timemodified) AS marked
    FROM courses c
    JOIN mdl_grade_items gi ON gi.courseid = c.id
    JOIN mdl_grade_grades gg ON gg.itemid = gi.id AND gg.finalgrade IS NOT NULL
    LEFT JOIN mdl_modules m ON m.name = gi.itemmodule
    LEFT JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = gi.iteminstance
    WHERE gi.itemtype IN ('mod', 'manual') AND gi.gradetype IN (1, 2)
      AND gi.outcomeid IS NULL AND COALESCE(gi.calculation, '') = ''
),
marks AS (
    SELECT course, assessment, userid, MAX(title) AS title, MIN(submitted) AS submitted,
           MAX(score) AS score, MAX(out_of) AS out_of, MAX(marked) AS marked, MAX(shown) AS shown,
           MAX(pending) AS pending,
           -- A mark that a teacher typed into the gradebook stands, whatever its activity waits for.
           CASE WHEN MAX(hidden) = 1 OR (MAX(pending) > 0 AND MAX(overridden) = 0)
                THEN 1 ELSE 0 END AS withheld
    FROM (
        SELECT course, userid, overridden, assessment, title, score, out_of, hidden, shown, marked,
               NULL AS submitted, 0 AS pending
        FROM grades
        UNION ALL
        SELECT course, userid, 0, CONCAT(id, ''), NULL, NULL, NULL, 0, 0, NULL, submitted, pending
        FROM work
    ) facts
    GROUP BY course, assessment, userid
)
SELECT w.course, w.assessment, w.title, w.userid AS student,
       -- A mark with no number still shows that the work was done.
       COALESCE(w.submitted, CASE WHEN w.score IS NULL AND w.withheld = 0 THEN w.marked END)
           AS submitted,
       CASE WHEN w.withheld = 0 THEN w.score END AS score,
       CASE WHEN w.withheld = 0 AND w.score IS NOT NULL THEN w.out_of END AS out_of,
       CASE WHEN w.withheld = 1 THEN GREATEST(COALESCE(w.marked, 0), w.pending)
            WHEN w.score IS NOT NULL THEN GREATEST(w.marked, w.shown) END AS marked,
       w.withheld
FROM marks w
WHERE EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
              WHERE e.courseid = w.course AND ue.userid = w.userid);
