-- Each student's own due date: the latest of their extension and their own and groups' overrides.
-- An override with no date exempts them.
SELECT c.id AS course, cm.id AS assessment, o.userid AS student,
       NULLIF(MAX(o.due), 0) AS due, CASE WHEN MIN(o.due) = 0 THEN 1 ELSE 0 END AS exempt
FROM (
    SELECT 'assign' AS kind, f.assignment AS id, f.userid, f.extensionduedate AS due
    FROM mdl_assign_user_flags f WHERE f.extensionduedate > 0
    UNION ALL
    SELECT 'assign', ao.assignid, COALESCE(ao.userid, gm.userid), ao.duedate
    FROM mdl_assign_overrides ao LEFT JOIN mdl_groups_members gm ON gm.groupid = ao.groupid
    UNION ALL
    SELECT 'quiz', qo.quiz, COALESCE(qo.userid, gm.userid), qo.timeclose
    FROM mdl_quiz_overrides qo LEFT JOIN mdl_groups_members gm ON gm.groupid = qo.groupid
) o
JOIN mdl_modules m ON m.name = o.kind
JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = o.id
JOIN mdl_course c ON c.id = cm.course
WHERE o.userid IS NOT NULL AND o.due IS NOT NULL
  AND c.id <> 1
  AND (c.enddate = 0 OR c.enddate > (SELECT MAX(lastaccess) FROM mdl_user) - 180 * 86400)
GROUP BY c.id, cm.id, o.userid;
