// Runs statements through PostgreSQL's JDBC driver, and prints each result as lines of tab-separated
// values, with an empty line after it. A statement that starts with @ is a call of DatabaseMetaData.
import java.sql.*;
import java.time.*;
import java.util.*;

public class Jdbc {
    private static String show(ResultSet rows, int column) throws SQLException {
        Object value = switch (rows.getMetaData().getColumnTypeName(column)) {
            case "date" -> rows.getObject(column, LocalDate.class);
            case "time" -> rows.getObject(column, LocalTime.class);
            case "timestamp" -> rows.getObject(column, LocalDateTime.class);
            case "timestamptz" -> rows.getObject(column, OffsetDateTime.class);
            default -> rows.getObject(column);
        };
        if (value instanceof Array array) {
            return Arrays.toString((Object[]) array.getArray());
        }
        return value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value);
    }

    private static ResultSet browse(DatabaseMetaData catalog, String call) throws SQLException {
        return switch (call) {
            case "@catalogs" -> catalog.getCatalogs();
            case "@schemas" -> catalog.getSchemas();
            case "@tables" -> catalog.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"});
            case "@columns" -> catalog.getColumns(null, "public", "kinds", "%");
            case "@keys" -> catalog.getPrimaryKeys(null, "public", "kinds");
            case "@references" -> catalog.getImportedKeys(null, "public", "kinds");
            case "@indexes" -> catalog.getIndexInfo(null, "public", "kinds", false, true);
            case "@types" -> catalog.getTypeInfo();
            default -> throw new IllegalArgumentException(call);
        };
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            connection.setReadOnly(true);
            connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
            connection.setAutoCommit(false);
            for (String sql : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                PreparedStatement statement = connection.prepareStatement(sql);
                statement.setFetchSize(1);
                ResultSet rows = sql.startsWith("@") ? browse(connection.getMetaData(), sql) : statement.executeQuery();
                while (rows.next()) {
                    StringJoiner line = new StringJoiner("\t");
                    for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                        line.add(show(rows, column));
                    }
                    System.out.println(line);
                }
                System.out.println();
            }
        }
    }
}
