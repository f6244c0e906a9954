-- Who studies and who teaches each course. A person has a row for each enrolment and role.
SELECT c.id AS course, u.id AS student, u.firstname AS first_name, u.lastname AS last_name, u.email,
       CASE r.archetype WHEN 'student' THEN 'student' WHEN 'manager' THEN 'staff' ELSE 'tutor' END AS role,
       CASE WHEN ue.timestart > 0 THEN ue.timestart ELSE ue.timecreated END AS enrolled,
       CASE WHEN ue.status <> 0 OR e.status <> 0 OR u.suspended = 1 THEN 'withdrawn'
            -- An enrolment that runs out with its course is no withdrawal.
            WHEN ue.timeend BETWEEN 1 AND (SELECT MAX(lastaccess) FROM mdl_user)
                 AND (c.enddate = 0 OR ue.timeend < c.enddate - 7 * 86400) THEN 'withdrawn'
            ELSE 'active' END AS status
FROM mdl_course c
JOIN mdl_enrol e ON e.courseid = c.id
JOIN mdl_user_enrolments ue ON ue.enrolid = e.id
JOIN mdl_user u ON u.id = ue.userid AND u.deleted = 0
JOIN mdl_context x ON x.contextlevel = 50 AND x.instanceid = c.id
JOIN mdl_role_assignments ra ON ra.contextid = x.id AND ra.userid = u.id
JOIN mdl_role r ON r.id = ra.roleid AND r.archetype IN ('student', 'teacher', 'editingteacher', 'manager')
WHERE c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400);
