// A shop in embedded Tomcat, with a JDBC pool to PostgreSQL.
// Arguments: port, the database's port, the log folder, and a named pipe that takes orders.

import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.RandomAccessFile;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;
import org.apache.catalina.valves.AccessLogValve;
import org.apache.tomcat.jdbc.pool.DataSource;

public class Shop extends HttpServlet {
    private static final String LOOKUP =
            "select name, pg_sleep(%f + (select seconds from drag)) from users where id = %d";
    private static final String ORDER =
            "insert into orders (code) select 'o%d' || pg_sleep(seconds) from drag";

    // The live heap that makes a full collection take a while.
    private static final List<int[]> catalogue = new ArrayList<>();
    private static final DataSource pool = new DataSource();
    private static volatile boolean regressed;
    private static volatile Object rendered;

    public static void main(String[] arguments) throws Exception {
        for (int item = 0; item < 6_000_000; item++) {
            catalogue.add(new int[2]);
        }
        pool.setDriverClassName("org.postgresql.Driver");
        pool.setUrl("jdbc:postgresql://127.0.0.1:" + arguments[1] + "/postgres?user=postgres");
        pool.setInitialSize(8);
        pool.setMinIdle(8);
        pool.setMaxIdle(8);
        pool.setMaxActive(8);
        pool.setMaxWait(5000);
        pool.setTestOnBorrow(true);
        pool.setValidationInterval(0);
        pool.createPool();
        serve(Integer.parseInt(arguments[0]), arguments[2]);
        takeOrders(arguments[3]);
    }

    private static void serve(int port, String logs) throws Exception {
        var connector = new Connector();
        connector.setPort(port);
        connector.setProperty("address", "127.0.0.1");
        connector.setProperty("maxThreads", "16");
        connector.setProperty("acceptCount", "1000");
        connector.setProperty("maxKeepAliveRequests", "-1");
        var log = new AccessLogValve();
        log.setDirectory(logs);
        log.setPrefix("access.log");
        log.setRotatable(false);
        log.setPattern("%h %l %u %t \"%r\" %s %b %D");
        var tomcat = new Tomcat();
        tomcat.setConnector(connector);
        tomcat.getHost().getPipeline().addValve(log);
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "shop", new Shop());
        context.addServletMappingDecoded("/*", "shop");
        tomcat.start();
        Runtime.getRuntime().addShutdownHook(new Thread(log::backgroundProcess));
    }

    private static void takeOrders(String pipe) throws Exception {
        var orders = new RandomAccessFile(pipe, "rw");
        while (true) {
            var words = orders.readLine().split(" ");
            switch (words[0]) {
                case "hold" -> reloadCatalogue(Double.parseDouble(words[1]));
                case "regress" -> regressed = true;
                default -> throw new IllegalArgumentException(words[0]);
            }
        }
    }

    private static void reloadCatalogue(double seconds) throws InterruptedException {
        synchronized (catalogue) {
            pause(seconds);
        }
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) {
        var chance = ThreadLocalRandom.current();
        var spread = Math.exp(0.25 * chance.nextGaussian());
        var user = chance.nextInt(1000);
        var work = request.getHeader("Work").split(" ");
        try {
            switch (work[0]) {
                case "read" -> query(LOOKUP, (regressed ? 0.06 : 0.012) * spread, user);
                case "write" -> query(ORDER, user);
                case "find" -> findInCatalogue(user);
                case "find-slowly" -> query(LOOKUP, 0.06 * spread, findInCatalogue(user));
                case "list" -> pause(0.08 * spread);
                case "report" -> query(LOOKUP, 1.5 * spread, user);
                case "runaway" -> spin(Double.parseDouble(work[1]));
                default -> {}
            }
            rendered = new byte[100_000];
        } catch (SQLException | InterruptedException error) {
            log("the request failed", error);
            response.setStatus(500);
        }
        response.setContentLength(0);
    }

    private static int findInCatalogue(int item) {
        spin(0.001);
        synchronized (catalogue) {
            return catalogue.get(item)[0];
        }
    }

    private static void query(String sql, Object... values) throws SQLException {
        try (var connection = pool.getConnection(); var statement = connection.createStatement()) {
            statement.execute(String.format(java.util.Locale.ROOT, sql, values));
        }
    }

    private static void pause(double seconds) throws InterruptedException {
        Thread.sleep(Math.round(seconds * 1000));
    }

    private static void spin(double seconds) {
        var until = System.nanoTime() + Math.round(seconds * 1e9);
        while (System.nanoTime() < until) {
            Thread.onSpinWait();
        }
    }
}
