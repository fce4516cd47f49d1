//! How each engine's SQL tells which database a script runs in.

use rowproof_sql::guard::{self, IdentitySql};

use crate::driver::profile::Profile;

pub(super) fn of(profile: &Profile) -> Option<IdentitySql> {
    let starting = |name, start| IdentitySql { start: Some(start), ..IdentitySql::new(name) };
    Some(match profile.engine() {
        "PostgreSQL" => guard::POSTGRES,
        "MariaDB" => guard::MARIADB,
        "Virtuoso" => IdentitySql::new("concat(sys_stat('st_host_name'), '/', server_root(), '/', dbname())"),
        "SQL Server" => starting(
            "CAST(SERVERPROPERTY('ServerName') AS nvarchar(128)) + '/' + DB_NAME()",
            "(SELECT CONVERT(varchar(27), create_date, 121) FROM sys.databases WHERE name = 'tempdb')",
        ),
        "SAP ASE" => starting("@@servername + '/' + db_name()", "convert(varchar(30), @@boottime, 109)"),
        // The instances of a cluster are one database on many hosts, and have a number after its name.
        "Oracle" => IdentitySql::new(
            "SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME') || '/' || SYS_CONTEXT('USERENV', 'DB_NAME') || '/' || \
             SYS_CONTEXT('USERENV', 'DBID') || '/' || \
             CASE WHEN UPPER(SYS_CONTEXT('USERENV', 'INSTANCE_NAME')) = UPPER(SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME')) \
             THEN SYS_CONTEXT('USERENV', 'SERVER_HOST') END || '/' || SYS_CONTEXT('USERENV', 'CON_NAME')",
        ),
        "Db2" => IdentitySql::new(
            "(SELECT MIN(HOME_HOST) FROM SYSIBMADM.DB2_MEMBER) || '/' || RTRIM(SYSPROC.AUTH_GET_INSTANCE_AUTHID()) \
             || '/' || RTRIM(CURRENT SERVER)",
        ),
        "Db2 for z/OS or i" => IdentitySql::new("RTRIM(CURRENT SERVER)"),
        "SAP HANA" => starting(
            "(SELECT HOST || '/' || SYSTEM_ID || '/' || DATABASE_NAME FROM SYS.M_DATABASE)",
            "(SELECT TO_VARCHAR(START_TIME, 'YYYY-MM-DD HH24:MI:SS.FF3') FROM SYS.M_DATABASE)",
        ),
        "Altibase" => starting(
            "(SELECT DB_SIGNATURE FROM V$DATABASE)",
            "(SELECT TO_CHAR(STARTUP_TIME_SEC) FROM V$INSTANCE)",
        ),
        _ => return None,
    })
}
