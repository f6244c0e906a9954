-- Submissions and visible marks of those who are enrolled, with any that the feed has missed.
SELECT c.id AS course, cm.id AS assessment, w.userid AS student,
       w.submitted, w.score, w.out_of, w.marked
FROM (
    SELECT gi.itemmodule AS kind, gi.iteminstance AS id, gg.userid, 0 AS submitted,
           gg.finalgrade - gi.grademin AS score, gi.grademax - gi.grademin AS out_of,
           gg.timemodified AS marked
    FROM mdl_grade_grades gg JOIN mdl_grade_items gi ON gi.id = gg.itemid
    WHERE gi.itemtype = 'mod' AND gi.itemnumber = 0 AND gi.gradetype = 1
      AND gg.finalgrade IS NOT NULL AND gg.excluded = 0 AND gi.hidden <> 1 AND gg.hidden <> 1
    UNION ALL
    SELECT 'assign', s.assignment, s.userid, s.timemodified, NULL, NULL, NULL
    FROM mdl_assign_submission s WHERE s.status = 'submitted'
    UNION ALL
    SELECT 'quiz', qa.quiz, qa.userid, qa.timefinish, NULL, NULL, NULL
    FROM mdl_quiz_attempts qa WHERE qa.timefinish > 0 AND qa.preview = 0
) w
JOIN mdl_modules m ON m.name = w.kind
JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = w.id
JOIN mdl_course c ON c.id = cm.course
WHERE c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400)
  AND EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
              WHERE e.courseid = c.id AND ue.userid = w.userid);
