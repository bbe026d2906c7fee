"""Orders of a small shop."""

from sqlite3 import Connection, Row

PAGE_SIZE = 20


def list_orders(db: Connection, customer_id: int) -> list[Row]:
    query = "SELECT * FROM orders WHERE customer_id = ? ORDER BY id"
    return db.execute(query, (customer_id,)).fetchall()


def refund(db: Connection, order_id: int) -> None:
    order = db.execute("SELECT * FROM orders WHERE id = ?", (order_id,)).fetchone()
    if order["refunded"]:
        raise ValueError("already refunded")
    db.execute("INSERT INTO payouts VALUES (?, ?)", (order_id, order["cents"]))
    db.execute("UPDATE orders SET refunded = 1 WHERE id = ?", (order_id,))
