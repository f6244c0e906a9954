-- Final results, from 28 days after a course's end. The course total must have a grade to pass.
SELECT c.id AS course, w.userid AS student,
       CASE WHEN w.finalgrade >= gi.gradepass THEN 'pass' ELSE 'fail' END AS outcome,
       w.finalgrade - gi.grademin AS score, gi.grademax - gi.grademin AS out_of
FROM mdl_course c
JOIN mdl_grade_items gi ON gi.courseid = c.id AND gi.itemtype = 'course' AND gi.gradepass > 0
JOIN mdl_grade_grades w ON w.itemid = gi.id AND w.finalgrade IS NOT NULL
WHERE c.enddate > 0 AND (SELECT MAX(lastaccess) FROM mdl_user) - c.enddate BETWEEN 28 * 86400 AND 180 * 86400
  AND EXISTS (SELECT 1 FROM mdl_user_enrolments ue JOIN mdl_enrol e ON e.id = ue.enrolid
              WHERE e.courseid = c.id AND ue.userid = w.userid);
